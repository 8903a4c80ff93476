/*
 * Moving pages into or out of the compressed tier.
 *
 * No lock guards the tier's log. A record carries a checksum, so one that was overwritten, or left
 * half written by a death, is only a miss.
 */
#include "lib/store/compress.h"

#include "lib/base/checksum.h"
#include "lib/base/error.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/table/dirty.h"
#include "shm/table/tier.h"

#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>

#define REJECT_LIMIT 16 /* Pages in a row that do not compress before we back off. */
#define RETRY_EVERY 32	/* While we back off, one in this many of a file's pages is tried. */

/* The head of a record in the tier's log. The LZ4 bytes follow it. */
struct record {
	uint64_t checksum; /* Covers the rest of the record, seeded with the record's position. */
	uint64_t tag;
	uint64_t epoch;
	uint64_t length;
};

/* Records are made and verified in private memory, since the log may be overwritten at any time. */
struct tier_scratch {
	LZ4_stream_t lz4;
	struct record record;
	char payload[];
};

static_assert(offsetof(struct tier_scratch, payload) ==
		      offsetof(struct tier_scratch, record) + sizeof(struct record),
	      "a record is copied in one piece");

/* A page that shrinks by less than an eighth is not worth the work. */
static uint32_t longest_payload(const struct segment *seg)
{
	return seg->geometry.page_size / 8 * 7;
}

/* Returns NULL if memory has run out. The caller then does without the tier. */
static struct tier_scratch *scratch_of(struct session *session)
{
	if (!session->tier_scratch)
		session->tier_scratch =
			malloc(sizeof(struct tier_scratch) + longest_payload(session->thread.seg));
	return session->tier_scratch;
}

static char *record_bytes(struct tier_scratch *scratch)
{
	return (char *)scratch + offsetof(struct tier_scratch, record);
}

static uint64_t record_checksum(struct tier_scratch *scratch, uint64_t position)
{
	size_t lead = sizeof(scratch->record.checksum);

	return checksum_bytes(record_bytes(scratch) + lead,
			      sizeof(struct record) - lead + scratch->record.length, position);
}

/*
 * Fills in the tag and epoch that the held page's record would have. Returns false if the page may
 * have no record. The epoch is read before the size, so that a last page which a cut has yet to
 * trim is either partial or of an old epoch.
 */
static bool record_key(const struct segment *seg, uint32_t id, struct record *wanted)
{
	wanted->tag = PEEK(seg->buffers[id].tag);
	wanted->epoch = atomic_load(&seg->files[tag_file(wanted->tag)].tier_epoch);
	return wanted->epoch % 2 == 0 &&
	       file_bytes_in_page(seg, wanted->tag) == seg->geometry.page_size;
}

/*
 * Copies out the head of the wanted record, unverified. Returns its position, or 0 if it is absent.
 */
static uint64_t look_up(const struct tier *tier, const struct record *wanted, struct record *found)
{
	uint64_t position = tier_find(tier, wanted->tag);

	if (!position)
		return 0;
	memcpy(found, tier_record(tier, position), sizeof(*found));
	return found->tag == wanted->tag && found->epoch == wanted->epoch ? position : 0;
}

static bool backs_off(struct session *session, const struct file_entry *entry)
{
	bool skip = PEEK(entry->tier_rejects) >= REJECT_LIMIT &&
		    ++session->tier_offers % RETRY_EVERY != 0;

	count(&session->thread, COUNT_compress_skips, skip);
	return skip;
}

static bool compress_page(struct session *session, struct tier_scratch *scratch, uint32_t id)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[tag_file(scratch->record.tag)];
	uint32_t rejects = PEEK(entry->tier_rejects);
	int length = LZ4_compress_fast_extState(&scratch->lz4, buffer_data(seg, id),
						scratch->payload, (int)seg->geometry.page_size,
						(int)longest_payload(seg), 1);

	if (length > 0 ? rejects > 0 : rejects < REJECT_LIMIT)
		POKE(entry->tier_rejects, length > 0 ? 0 : rejects + 1);
	count(&session->thread, COUNT_compress_rejects, length <= 0);
	scratch->record.length = (uint64_t)length;
	return length > 0;
}

static void append(struct thread *thread, const struct tier *tier, struct tier_scratch *scratch)
{
	size_t bytes = sizeof(struct record) + scratch->record.length;
	uint64_t position = tier_allot(tier, bytes);

	scratch->record.checksum = record_checksum(scratch, position);
	memcpy(tier_record(tier, position), record_bytes(scratch), bytes);
	tier_publish(tier, scratch->record.tag, position);
	count(thread, COUNT_compress_stores, 1);
	count(thread, COUNT_compress_stored_bytes, bytes);
}

bool compress_store(struct session *session, uint32_t id)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	struct tier_scratch *scratch = scratch_of(session);
	struct record found;
	struct tier tier;

	if (!scratch || policy_is_ring_only(&seg->policy, id) ||
	    !record_key(seg, id, &scratch->record) || !tier_enter(thread, &tier))
		return false;
	uint64_t position = look_up(&tier, &scratch->record, &found);
	bool wanted = (!position || tier_expires_soon(&tier, position)) &&
		      !backs_off(session, &seg->files[tag_file(scratch->record.tag)]);

	if (wanted && compress_page(session, scratch, id))
		append(thread, &tier, scratch);
	tier_leave(thread);
	return wanted;
}

void compress_ahead(struct session *session, const uint32_t *ids, uint32_t found, uint64_t limit)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	uint64_t before = PEEK(thread->slot->counters[COUNT_compress_stores]);
	uint32_t hold = hold_alloc(thread);

	for (uint32_t i = 0; i < found && limit > 0; i++) {
		uint64_t tag = PEEK(seg->buffers[ids[i]].tag);

		if (!tag || page_try_read(thread, hold, ids[i], tag, HOLD_FLUSH) != 0)
			continue;
		if (!buffer_is_dirty(seg, ids[i]))
			limit -= compress_store(session, ids[i]);
		page_unlock(thread, hold);
	}
	hold_free(thread, hold);
	count(thread, COUNT_compress_ahead,
	      PEEK(thread->slot->counters[COUNT_compress_stores]) - before);
}

static bool decompress_page(struct segment *seg, const struct tier *tier,
			    struct tier_scratch *scratch, uint32_t id)
{
	int page_size = (int)seg->geometry.page_size;
	struct record wanted;
	uint64_t position =
		record_key(seg, id, &wanted) ? look_up(tier, &wanted, &scratch->record) : 0;

	if (!position)
		return false;
	if (scratch->record.length <= longest_payload(seg)) {
		memcpy(scratch->payload, tier_record(tier, position) + sizeof(struct record),
		       scratch->record.length);
		if (scratch->record.checksum == record_checksum(scratch, position) &&
		    LZ4_decompress_safe(scratch->payload, buffer_data(seg, id),
					(int)scratch->record.length, page_size) == page_size)
			return true;
	}
	/*
	 * We remove the bad record. If it stayed, the page's next eviction would take it for a good
	 * copy and store no other.
	 */
	tier_remove(tier, wanted.tag);
	return false;
}

uint32_t compress_read_in(struct session *session, const uint32_t *ids, uint32_t pages)
{
	struct thread *thread = &session->thread;
	struct tier_scratch *scratch = scratch_of(session);
	struct tier tier;
	uint32_t done = 0;

	if (!scratch || !tier_enter(thread, &tier))
		return 0;
	for (; done < pages && decompress_page(thread->seg, &tier, scratch, ids[done]); done++)
		page_set_valid(&thread->seg->buffers[ids[done]], true);
	tier_leave(thread);
	count(thread, COUNT_compress_hits, done);
	return done;
}

int compress_check_size(const struct geometry *geometry, uint64_t *bytes)
{
	uint64_t pages = *bytes / geometry->page_size;

	if (*bytes && (pages < MIN_BUFFERS || pages > geometry->max_buffers))
		return fail(-EINVAL,
			    "bad size of %" PRIu64 " bytes for the compressed tier: use 0, or from "
			    "%u KiB to the pool's maximum size, %" PRIu64 " bytes",
			    *bytes, MIN_BUFFERS * geometry->page_size / 1024,
			    (uint64_t)geometry->max_buffers * geometry->page_size);
	*bytes = pages * geometry->page_size;
	return 0;
}

uint64_t compress_ratio_percent(const struct segment *seg)
{
	double in = (double)counter_sum(seg, COUNT_compress_stores) * seg->geometry.page_size;
	uint64_t out = counter_sum(seg, COUNT_compress_stored_bytes);

	return out ? (uint64_t)(100 * in / (double)out) : 0;
}
