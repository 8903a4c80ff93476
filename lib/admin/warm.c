/*
 * Warming a pool from a saved list or a data file.
 *
 * A plan chooses the pages that fit, frees buffers for them, and reads them in file order.
 */
#include "lib/admin/cached.h"
#include "lib/base/error.h"
#include "lib/file/open.h"
#include "lib/os/deferred_close.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "lib/page/fetch.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct planned_file {
	struct list_file listed;
	bool examined;
	uint64_t pages; /* Its length; 0 if it is skipped. */
};

/* Files are numbered from 1 here, so that a tag of a file and a page is never 0. */
struct plan {
	bp_pool *pool;
	const char *name; /* For messages. */
	void (*skipped)(const char *path, int error, void *arg);
	void *arg;

	uint32_t listed_page_size;
	uint32_t file_count;
	uint32_t files_chosen;
	struct planned_file *files;
	uint32_t *file_of_entry; /* The plan's file for each of the pool's entries, or 0. */

	uint64_t capacity;
	uint64_t count;
	uint64_t set_size; /* `tags` is a hash set of this size, until it is sorted. */
	uint64_t *tags;
};

static int no_memory(const struct plan *plan)
{
	return fail_errno(-ENOMEM, "cannot load %s", plan->name);
}

static int plan_begin(const struct list_header *header, void *arg)
{
	struct plan *plan = arg;
	const struct segment *seg = &plan->pool->seg;

	plan->listed_page_size = header->page_size;
	plan->capacity = least(header->pages * pages_in(seg, header->page_size), buffer_count(seg));
	plan->set_size = 2 * plan->capacity + 1;
	plan->tags = calloc(plan->set_size, sizeof(*plan->tags));
	plan->files = calloc(header->files + 1, sizeof(*plan->files));
	plan->file_of_entry = calloc(seg->geometry.max_files + 1, sizeof(*plan->file_of_entry));
	return plan->tags && plan->files && plan->file_of_entry ? 0 : no_memory(plan);
}

static void plan_free(struct plan *plan)
{
	for (uint32_t file = 1; file <= plan->file_count; file++)
		free(plan->files[file].listed.path);
	free(plan->files);
	free(plan->file_of_entry);
	free(plan->tags);
}

static int plan_file(uint32_t index, const struct list_file *file, void *arg)
{
	struct plan *plan = arg;

	plan->file_count = index + 1;
	plan->files[index + 1].listed = (struct list_file){strdup(file->path), file->flags};
	return plan->files[index + 1].listed.path ? 0 : no_memory(plan);
}

/* Returns the entry of the hash set that has the tag, or the empty one where it belongs. */
static uint64_t *set_entry(const struct plan *plan, uint64_t tag)
{
	uint64_t hash = (tag ^ tag >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	uint64_t at = (hash >> 32) * plan->set_size >> 32;

	while (plan->tags[at] && plan->tags[at] != tag)
		at = at + 1 < plan->set_size ? at + 1 : 0;
	return &plan->tags[at];
}

/*
 * Reports an error that concerns only this file to `skipped`, and returns 0 so that warming goes
 * on. Returns any other error, and every error if there is no `skipped`.
 */
static int skip(const struct plan *plan, uint32_t file, int err)
{
	static const int reasons[] = {EACCES, EBUSY,  EFBIG,  EINVAL,  EISDIR, ELOOP,
				      ENFILE, ENOENT, ESTALE, ENOTDIR, EPERM,  ENAMETOOLONG};

	for (size_t i = 0; i < sizeof(reasons) / sizeof(*reasons) && plan->skipped; i++) {
		if (err != -reasons[i])
			continue;
		plan->skipped(plan->files[file].listed.path, -err, plan->arg);
		return 0;
	}
	return err;
}

static int examine(struct plan *plan, uint32_t file)
{
	const struct segment *seg = &plan->pool->seg;
	struct planned_file *planned = &plan->files[file];
	struct inode_state state;

	planned->examined = true;
	/* One more file would take the entry, and so the pages, of a more valuable one. */
	if (plan->files_chosen == seg->geometry.max_files)
		return skip(plan, file,
			    fail(-ENFILE, "%s is beyond the pool's --max-files of %u",
				 planned->listed.path, seg->geometry.max_files));
	int fd = inode_look_regular(plan->pool, planned->listed.path, &state);

	if (fd < 0)
		return skip(plan, file, fd);
	close(fd);
	planned->pages = least(pages_in(seg, state.size), MAX_FILE_PAGES);
	plan->files_chosen++;
	plan->file_of_entry[file_find(seg, &state.identity)] = file;
	return 0;
}

/* Chooses the pool's pages that overlap a listed one. */
static int plan_page(const struct list_page *page, void *arg)
{
	struct plan *plan = arg;
	const struct segment *seg = &plan->pool->seg;
	uint32_t file = page->file + 1;
	int err = plan->files[file].examined || plan->count == plan->capacity ? 0
									      : examine(plan, file);
	uint64_t offset = page->number * plan->listed_page_size;
	uint64_t end =
		least(pages_in(seg, offset + plan->listed_page_size), plan->files[file].pages);

	for (uint64_t at = offset >> seg->page_shift; at < end && plan->count < plan->capacity;
	     at++) {
		uint64_t *entry = set_entry(plan, tag_make(file, at));

		plan->count += !*entry;
		*entry = tag_make(file, at);
	}
	return err;
}

static bool is_chosen(const struct plan *plan, const struct list_page *cached)
{
	uint32_t file = plan->file_of_entry[cached->file];

	return file && *set_entry(plan, tag_make(file, cached->number));
}

/*
 * Evicts the least valuable pages that are not chosen, until the chosen ones fit. Left to itself,
 * the policy might evict a page that was just read in to make way for the next.
 */
static int free_buffers(struct session *session, const struct plan *plan)
{
	struct segment *seg = session->thread.seg;
	struct list_page *cached;
	uint64_t missing = plan->count;
	int result = 0;

	if (PEEK(seg->header->free_count) >= missing)
		return 0;
	int64_t found = cached_pages(seg, &cached);

	if (found < 0)
		return no_memory(plan);
	for (int64_t i = 0; i < found; i++)
		missing -= missing && is_chosen(plan, &cached[i]);
	missing -= least(missing, PEEK(seg->header->free_count));
	while (found-- > 0 && missing && result >= 0) {
		if (is_chosen(plan, &cached[found]))
			continue;
		result = cached_drop(session, tag_make(cached[found].file, cached[found].number));
		missing -= result > 0;
	}
	free(cached);
	return result < 0 ? result : 0;
}

static void plan_sort(struct plan *plan)
{
	uint64_t kept = 0;

	for (uint64_t at = 0; at < plan->set_size; at++)
		if (plan->tags[at])
			plan->tags[kept++] = plan->tags[at];
	qsort(plan->tags, kept, sizeof(*plan->tags), by_number);
}

/* Reads in the missing pages, and adds their number, less any with a bad checksum, to *warmed. */
static int read_pages(bp_file *file, const uint64_t *tags, uint64_t count, int64_t *warmed)
{
	struct session *session;
	int err = session_enter(file->pool, &session);

	for (uint64_t at = 0; at < count && err == 0;) {
		uint64_t missing[BATCH_PAGES];
		uint32_t found = 0;

		for (; at < count && found < BATCH_PAGES; at++)
			if (!cached_has(&file->pool->seg, tag_make(file->id, tag_page(tags[at]))))
				missing[found++] = tag_page(tags[at]);
		err = fetch_list(session, file, missing, found);
		for (uint32_t i = 0; i < found; i++)
			*warmed += cached_has(&file->pool->seg, tag_make(file->id, missing[i]));
	}
	return err;
}

static int warm_file(const struct plan *plan, const uint64_t *tags, uint64_t count, int64_t *warmed)
{
	const struct list_file *listed = &plan->files[tag_file(tags[0])].listed;
	bp_file *file;
	int err = open_as_guest(plan->pool, listed->path, listed->flags, &file);

	/* The file may have moved to a file system without direct I/O. */
	if (err == -EINVAL && listed->flags & BP_DIRECT && plan->skipped)
		err = open_as_guest(plan->pool, listed->path, listed->flags & ~BP_DIRECT, &file);
	if (err < 0)
		return err;
	err = read_pages(file, tags, count, warmed);

	int closed = close_for_good(file);

	return closed < 0 ? closed : err;
}

static int64_t plan_run(struct plan *plan)
{
	struct session *session;
	int64_t warmed = 0;
	int err = session_enter(plan->pool, &session);

	if (err == 0)
		err = free_buffers(session, plan);
	plan_sort(plan);
	for (uint64_t first = 0, end = 0; first < plan->count && err == 0; first = end) {
		uint32_t file = tag_file(plan->tags[first]);

		while (end < plan->count && tag_file(plan->tags[end]) == file)
			end++;
		err = warm_file(plan, &plan->tags[first], end - first, &warmed);
		if (err < 0)
			err = skip(plan, file, err);
	}
	return err < 0 ? err : warmed;
}

static int plan_from_list(struct plan *plan)
{
	struct inode_state state;
	int found = inode_look_regular(plan->pool, plan->name, &state);

	if (found < 0)
		return found;
	int fd = rights_reopen(plan->pool, found, O_RDONLY);

	close(found);
	if (fd < 0)
		return fail_errno(fd, "cannot open %s", plan->name);
	int err = list_read(fd, plan->name,
			    &(struct list_visitor){plan_begin, plan_file, plan_page, plan});

	deferred_close_fd(fd);
	return err;
}

static void ignore_skipped(const char *path, int error, void *arg)
{
	(void)path;
	(void)error;
	(void)arg;
}

int64_t bp_load(bp_pool *pool, const char *path,
		void (*skipped)(const char *path, int error, void *arg), void *arg)
{
	NO_CANCEL();
	struct plan plan = {.pool = pool,
			    .name = path,
			    .skipped = skipped ? skipped : ignore_skipped,
			    .arg = arg};

	if (!pool || !path)
		return fail_null();
	int64_t result = plan_from_list(&plan);

	if (result == 0)
		result = plan_run(&plan);
	plan_free(&plan);
	return result;
}

/* Makes the plan as if a list named the data file's pages in order. */
static int plan_from_file(struct plan *plan, unsigned flags)
{
	const struct segment *seg = &plan->pool->seg;
	struct list_header header = {seg->geometry.page_size, 1, buffer_count(seg)};
	int err = plan_begin(&header, plan);

	if (err == 0)
		err = plan_file(0, &(struct list_file){(char *)plan->name, flags}, plan);
	if (err == 0)
		err = examine(plan, 1);
	for (uint64_t at = 0; err == 0 && at < least(plan->files[1].pages, plan->capacity); at++)
		err = plan_page(&(struct list_page){.number = at}, plan);
	return err;
}

int64_t bp_prewarm(bp_pool *pool, const char *path, unsigned flags)
{
	NO_CANCEL();
	struct plan plan = {.pool = pool, .name = path};

	if (!pool || !path)
		return fail_null();
	if (flags & ~(BP_DIRECT | BP_CHECKSUM))
		return fail(-EINVAL, "bp_prewarm: the only flags are BP_DIRECT and BP_CHECKSUM");
	int64_t result = plan_from_file(&plan, flags);

	if (result == 0)
		result = plan_run(&plan);
	plan_free(&plan);
	return result;
}
