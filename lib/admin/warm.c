/* Warming a pool: choose the pages that fit, free buffers for them, and read them in file order. */
#include "lib/admin/cached.h"
#include "lib/base/error.h"
#include "lib/file/open.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "lib/page/fetch.h"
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
	uint32_t *file_of_entry; /* By the entries of the pool's table; 0 for a stranger. */

	uint64_t room;
	uint64_t count;
	uint64_t slots; /* `tags` is a hash set of that many, until it is sorted. */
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
	plan->room = least(header->pages * pages_in(seg, header->page_size), buffer_count(seg));
	plan->slots = 2 * plan->room + 1;
	plan->tags = calloc(plan->slots, sizeof(*plan->tags));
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

/* Where the tag is, or belongs. */
static uint64_t *place_of(const struct plan *plan, uint64_t tag)
{
	uint64_t hash = (tag ^ tag >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	uint64_t at = (hash >> 32) * plan->slots >> 32;

	while (plan->tags[at] && plan->tags[at] != tag)
		at = at + 1 < plan->slots ? at + 1 : 0;
	return &plan->tags[at];
}

/* What is wrong with one file only does not end a load. Without `skipped`, everything does. */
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
	/* One more would take the entry, and so the pages, of a more valuable one. */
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
	int err = plan->files[file].examined || plan->count == plan->room ? 0 : examine(plan, file);
	uint64_t offset = page->number * plan->listed_page_size;
	uint64_t end =
		least(pages_in(seg, offset + plan->listed_page_size), plan->files[file].pages);

	for (uint64_t at = offset >> seg->page_shift; at < end && plan->count < plan->room; at++) {
		uint64_t *place = place_of(plan, tag_make(file, at));

		plan->count += !*place;
		*place = tag_make(file, at);
	}
	return err;
}

static bool is_chosen(const struct plan *plan, const struct list_page *cached)
{
	uint32_t file = plan->file_of_entry[cached->file];

	return file && *place_of(plan, tag_make(file, cached->number));
}

/* Left to itself, the policy might well give up a page just loaded for the next one. */
static int make_room(struct session *session, const struct plan *plan)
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

static int by_number(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static void plan_sort(struct plan *plan)
{
	uint64_t kept = 0;

	for (uint64_t at = 0; at < plan->slots; at++)
		if (plan->tags[at])
			plan->tags[kept++] = plan->tags[at];
	qsort(plan->tags, kept, sizeof(*plan->tags), by_number);
}

/* Adds the pages read, less any with a bad checksum, to *loaded. */
static int read_pages(bp_file *file, const uint64_t *tags, uint64_t count, int64_t *loaded)
{
	struct session *session;
	int read = session_enter(file->pool, &session);

	for (uint64_t at = 0; at < count && read >= 0; at += read ? (uint64_t)read : 1) {
		uint64_t first = tag_page(tags[at]);
		uint64_t run = 1;

		while (run < RUN_PAGES && at + run < count && tags[at + run] == tags[at] + run)
			run++;
		read = fetch_ahead(session, file, first, run);
		for (int i = 0; i < read; i++)
			*loaded += cached_has(&file->pool->seg, tag_make(file->id, first + i));
	}
	return read < 0 ? read : 0;
}

static int load_file(const struct plan *plan, const uint64_t *tags, uint64_t count, int64_t *loaded)
{
	const struct list_file *listed = &plan->files[tag_file(tags[0])].listed;
	bp_file *file;
	int err = open_as_guest(plan->pool, listed->path, listed->flags, &file);

	/* It may have moved to a file system without direct I/O. */
	if (err == -EINVAL && listed->flags & BP_DIRECT && plan->skipped)
		err = open_as_guest(plan->pool, listed->path, listed->flags & ~BP_DIRECT, &file);
	if (err < 0)
		return err;
	err = read_pages(file, tags, count, loaded);

	int closed = bp_close(file);

	return closed < 0 ? closed : err;
}

static int64_t plan_run(struct plan *plan)
{
	struct session *session;
	int64_t loaded = 0;
	int err = session_enter(plan->pool, &session);

	if (err == 0)
		err = make_room(session, plan);
	plan_sort(plan);
	for (uint64_t first = 0, end = 0; first < plan->count && err == 0; first = end) {
		uint32_t file = tag_file(plan->tags[first]);

		while (end < plan->count && tag_file(plan->tags[end]) == file)
			end++;
		err = load_file(plan, &plan->tags[first], end - first, &loaded);
		if (err < 0)
			err = skip(plan, file, err);
	}
	return err < 0 ? err : loaded;
}

static int plan_from_list(struct plan *plan)
{
	struct inode_state state;
	int found = inode_look_regular(plan->pool, plan->name, &state);

	if (found < 0)
		return found;
	int fd = inode_reopen(plan->pool, found, O_RDONLY);

	close(found);
	if (fd < 0)
		return fail_errno(fd, "cannot open %s", plan->name);
	int err = list_read(fd, plan->name,
			    &(struct list_visitor){plan_begin, plan_file, plan_page, plan});

	close(fd);
	return err;
}

static void tell_nobody(const char *path, int error, void *arg)
{
	(void)path;
	(void)error;
	(void)arg;
}

int64_t bp_load(bp_pool *pool, const char *path,
		void (*skipped)(const char *path, int error, void *arg), void *arg)
{
	struct plan plan = {
		.pool = pool, .name = path, .skipped = skipped ? skipped : tell_nobody, .arg = arg};

	if (!pool || !path)
		return fail_null();
	int64_t result = plan_from_list(&plan);

	if (result == 0)
		result = plan_run(&plan);
	plan_free(&plan);
	return result;
}

/* As if a list named the file's pages in order. */
static int plan_from_file(struct plan *plan, unsigned flags)
{
	const struct segment *seg = &plan->pool->seg;
	struct list_header header = {seg->geometry.page_size, 1, buffer_count(seg)};
	int err = plan_begin(&header, plan);

	if (err == 0)
		err = plan_file(0, &(struct list_file){(char *)plan->name, flags}, plan);
	if (err == 0)
		err = examine(plan, 1);
	for (uint64_t at = 0; err == 0 && at < least(plan->files[1].pages, plan->room); at++)
		err = plan_page(&(struct list_page){.number = at}, plan);
	return err;
}

int64_t bp_prewarm(bp_pool *pool, const char *path, unsigned flags)
{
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
