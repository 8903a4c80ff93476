/*
 * Scans: going through a range of a file's pages.
 *
 * One thread uses a scan at a time. process_lock() guards a handle's list of scans. The scan
 * positions in the segment are hints, and a dead scan's position just grows old.
 */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/page/fetch.h"
#include "lib/page/page.h"
#include "lib/page/ring.h"
#include "lib/page/shortcut.h"
#include "lib/store/length.h"
#include "shm/base/futex.h"
#include "shm/lock/filetable.h"
#include "shm/table/hash.h"
#include "shm/watch/scan_position.h"

#include <stdlib.h>

#define KIB UINT64_C(1024)
#define READ_AHEAD_BYTES (128 * KIB) /* Doubled for BP_DIRECT, which has no kernel read-ahead. */
#define GROWTH_BYTES (4096 * KIB)
#define FOLLOWER_SLEEP_NS 50000
#define FIRST_WAITS_NS (10 * MILLISECOND_NS)
#define LONGEST_WAIT_NS (10 * MILLISECOND_NS) /* The limit for one call. */
#define WAITING_SHARE 2
#define LARGEST_RING 65536U

struct bp_scan {
	/* Closing the file sets link.file to NULL, and the scan's calls then return -EBADF. */
	struct scan_link link;
	unsigned mode;
	bool any_order;
	uint64_t opened_ns;
	uint64_t waited_ns; /* Time spent waiting for scans that follow this one. */
	uint64_t first;
	uint64_t end;
	uint64_t next;
	uint64_t stop; /* Where this lap ends: at `end`, then where a joined scan began. */
	uint64_t joined_at;
	uint32_t batch; /* Pages to read at once. */
	/* So many pages were read ahead, and are not yet handed out. */
	uint32_t read_ahead;
	uint64_t reserved; /* A bulk load has disk space up to this offset. */
	struct ring ring;
	struct scan_position *position;
};

/*
 * Returns the ring size for BP_RING_AUTO. A range that fits comfortably in the pool gets no ring. A
 * scan that changes pages gets a larger one, since it needs time to write them.
 */
static uint32_t choose_ring(const bp_scan *scan)
{
	const struct segment *seg = &scan->link.file->pool->seg;
	uint64_t pages = scan->end - scan->first;
	uint64_t bytes = scan->mode == BP_READ ? 256 * KIB : 2048 * KIB;

	if (pages <= buffer_count(seg) / 4 || pages <= PEEK(seg->header->free_count))
		return 0;
	if (scan->mode == BP_OVERWRITE)
		bytes = 2 * GROWTH_BYTES;
	uint64_t size = bytes >> seg->page_shift;

	return (uint32_t)least(size > 2 * scan->batch ? size : 2 * scan->batch,
			       buffer_count(seg) / 8);
}

static int plan_buffers(bp_scan *scan, int ring)
{
	const struct segment *seg = &scan->link.file->pool->seg;
	uint64_t ahead = READ_AHEAD_BYTES << !!(scan->link.file->flags & BP_DIRECT);
	uint32_t largest = (uint32_t)least(buffer_count(seg) / 4, LARGEST_RING);

	scan->batch = (uint32_t)least(ahead >> seg->page_shift,
				      scan->link.file->flags & BP_DIRECT ? BATCH_PAGES : RUN_PAGES);

	/* The pool may have grown since `largest` was taken. */
	uint32_t size = ring == BP_RING_AUTO ? (uint32_t)least(choose_ring(scan), largest)
					     : (uint32_t)least((uint32_t)ring, buffer_count(seg));

	/* Read at most half the ring at once, so that the caller may still hold earlier pages. */
	if (size)
		scan->batch = (uint32_t)least(scan->batch, (size + 1) / 2);
	return ring_init(&scan->ring, size, ring == BP_RING_AUTO ? largest : size);
}

static void join_others(struct session *session, bp_scan *scan)
{
	uint32_t file = scan->link.file->id;
	uint64_t tag = scan_position_to_join(session->thread.seg, tag_make(file, scan->first),
					     tag_make(file, 0) + scan->end);

	if (tag) {
		scan->next = scan->joined_at = tag_page(tag);
		count(&session->thread, COUNT_scans_joined, 1);
	}
}

static void link_to_file(bp_scan *scan)
{
	process_lock();
	scan->link.next = scan->link.file->scans;
	scan->link.file->scans = &scan->link;
	process_unlock();
}

static void unlink_from_file(const bp_scan *scan)
{
	struct scan_link **link = &scan->link.file->scans;

	process_lock();
	while (*link != &scan->link)
		link = &(*link)->next;
	*link = scan->link.next;
	process_unlock();
}

static int fail_orphaned(void)
{
	return fail(-EBADF, "the scan's file has been closed; close a scan before its file");
}

int bp_scan_open(bp_file *file, uint64_t first, uint64_t count, unsigned mode, int ring,
		 bp_scan **scan)
{
	struct session *session;
	bool any_order = mode & BP_ANY_ORDER;

	if (!file || !scan)
		return fail_null();
	*scan = NULL;
	mode &= ~BP_ANY_ORDER;

	int err = page_check_mode(file, mode);

	if (err >= 0)
		err = handle_enter(file, &session);
	if (err < 0)
		return err;
	if (mode == BP_PIN || (mode == BP_OVERWRITE && any_order))
		return fail(-EINVAL, "a scan cannot pin, and a load cannot be in any order");
	if (ring < BP_RING_AUTO)
		return fail(-EINVAL, "bad ring size %d: use a number of buffers or BP_RING_AUTO",
			    ring);
	uint64_t size = size_current(session, file);
	uint64_t limit = mode == BP_OVERWRITE ? MAX_FILE_PAGES : pages_in(&file->pool->seg, size);

	if (first > limit)
		return fail_past_end(file, first);

	bp_scan *opened = malloc(sizeof(*opened));
	uint64_t end = first + least(count, limit - first);

	if (opened)
		*opened = (bp_scan){.link.file = file,
				    .mode = mode,
				    .any_order = any_order,
				    .opened_ns = monotonic_ns(),
				    .first = first,
				    .end = end,
				    .next = first,
				    .stop = end,
				    .joined_at = first};
	if (!opened || plan_buffers(opened, ring) < 0) {
		free(opened);
		return fail_file(&file->pool->seg, -ENOMEM, "cannot scan", file->id);
	}
	if (any_order)
		join_others(session, opened);
	if (mode != BP_OVERWRITE && first < end)
		opened->position =
			scan_position_take(&file->pool->seg, tag_make(file->id, opened->next));
	link_to_file(opened);
	*scan = opened;
	return 0;
}

static bool is_followed(const bp_scan *scan, uint64_t tag)
{
	const struct segment *seg = &scan->link.file->pool->seg;
	uint64_t pages = pages_in(seg, file_size(scan->link.file->entry));

	/* A scan that is more than half the file behind counts as being ahead. */
	return scan_position_follows(seg, scan->position, tag, least(buffer_count(seg), pages) / 2,
				     pages);
}

/*
 * Grows the ring to keep the pages that another scan is about to need. Once the ring is at its
 * capacity, a BP_ANY_ORDER scan waits for that follower. The waits are limited in proportion to the
 * time that this scan has worked, so a slow follower is left behind.
 */
static void keep_pages_for_followers(struct session *session, bp_scan *scan)
{
	uint64_t due = ring_next_victim(&scan->ring, scan->batch);
	uint64_t own = tag_make(scan->link.file->id, scan->next);
	uint64_t last = least(due + scan->batch - 1, due < own ? own - 1 : UINT64_MAX);
	uint64_t call_ends_ns =
		scan->waited_ns + least(LONGEST_WAIT_NS, (uint64_t)session->thread.timeout_ns);

	while (due && is_followed(scan, last) &&
	       !ring_grow(&session->thread, &scan->ring, scan->batch)) {
		uint64_t now = monotonic_ns();
		uint64_t worked = now - scan->opened_ns - scan->waited_ns;

		if (!scan->any_order || scan->waited_ns >= call_ends_ns ||
		    scan->waited_ns > FIRST_WAITS_NS + WAITING_SHARE * worked)
			break;
		sleep_ns(FOLLOWER_SLEEP_NS);
		scan->waited_ns += monotonic_ns() - now;
	}
}

/* Reads in the next batch if the next page is missing. The page's own get reports any error. */
static void read_ahead(struct session *session, bp_scan *scan)
{
	if (scan->read_ahead ||
	    hash_peek(session->thread.seg, tag_make(scan->link.file->id, scan->next)))
		return;
	keep_pages_for_followers(session, scan);

	int pages = fetch_ahead(session, scan->link.file, scan->next,
				least(scan->batch, scan->stop - scan->next));

	scan->read_ahead = pages > 0 ? (uint32_t)pages : 0;
}

/* Reserves disk space for a bulk load, in a large piece if the disk has space for one. */
static int reserve_ahead(struct session *session, bp_scan *scan)
{
	struct segment *seg = session->thread.seg;
	bp_file *file = scan->link.file;
	uint64_t size = file_size(file->entry);
	uint64_t start = scan->next << seg->page_shift;
	uint64_t needed = start + seg->geometry.page_size;
	uint64_t wanted = least(needed + GROWTH_BYTES, scan->end << seg->page_shift);

	if (size >= needed || scan->reserved >= needed)
		return 0;
	atomic_store(&file->entry->overreserved, 1);

	int err = length_reserve(session, file, start, wanted);

	if (err == -ENOSPC || err == -EFBIG || err == -EDQUOT)
		err = length_reserve(session, file, start, wanted = needed);
	if (err == 0)
		scan->reserved = wanted;
	return err;
}

static void advance(bp_scan *scan)
{
	if (++scan->next == scan->end && scan->stop == scan->end && scan->joined_at > scan->first) {
		scan->next = scan->first;
		scan->stop = scan->joined_at;
	}
	if (scan->position) {
		POKE(scan->position->tag,
		     scan->next < scan->stop ? tag_make(scan->link.file->id, scan->next) : 0);
		if (scan->next % 16 == 0)
			POKE(scan->position->seen_ms, coarse_ms());
		if (scan->next == scan->stop)
			scan->position = NULL;
	}
}

static int get_next(struct session *session, bp_scan *scan, bp_page *page)
{
	int err = 0;

	session->ring = scan->ring.size ? &scan->ring : NULL;
	if (scan->mode == BP_OVERWRITE)
		err = reserve_ahead(session, scan);
	else
		read_ahead(session, scan);
	/*
	 * The get takes one off this count and reports a miss, since its page was just read in. If
	 * it has to read the page again, it clears the count.
	 */
	session->read_ahead = scan->read_ahead;
	if (scan->mode == BP_READ && scan->read_ahead)
		err = shortcut_get_ahead(scan->link.file, scan->next, page);
	else if (scan->mode == BP_OVERWRITE && err == 0)
		err = page_get_to_load(scan->link.file, scan->next, page);
	else if (err == 0)
		err = page_get(scan->link.file, scan->next, scan->mode, page);
	scan->read_ahead = session->read_ahead;
	session->read_ahead = 0;
	session->ring = NULL;
	return err;
}

int bp_scan_next(bp_scan *scan, bp_page *page)
{
	struct session *session;

	if (!scan || !page)
		return fail_null();
	if (!scan->link.file)
		return fail_orphaned();
	int err = handle_enter(scan->link.file, &session);

	while (err == 0 && scan->next < scan->stop) {
		err = get_next(session, scan, page);
		if (err == 0) {
			advance(scan);
			return 1;
		}
		/* The file was truncated meanwhile, so this lap is over. */
		if (err == -ENXIO && scan->mode != BP_OVERWRITE) {
			scan->next = scan->stop - 1;
			scan->read_ahead = 0;
			advance(scan);
			err = 0;
		}
	}
	return err;
}

/* Releases the ring and the scan position, and the disk space that a bulk load did not fill. */
static int finish(bp_scan *scan)
{
	struct session *session;
	int err = 0;
	struct segment *seg = &scan->link.file->pool->seg;

	if (scan->ring.count &&
	    !is_followed(scan, tag_make(scan->link.file->id, scan->next - (scan->next > 0))))
		ring_abandon(seg, &scan->ring);
	if (scan->position)
		POKE(scan->position->tag, 0);
	if (scan->reserved > file_size(scan->link.file->entry)) {
		err = handle_enter(scan->link.file, &session);
		if (err == 0)
			length_release(session, scan->link.file->id);
	}
	unlink_from_file(scan);
	return err;
}

int bp_scan_close(bp_scan *scan)
{
	if (!scan)
		return fail_null();
	int err = scan->link.file ? finish(scan) : fail_orphaned();

	free(scan->ring.pages);
	free(scan);
	return err;
}
