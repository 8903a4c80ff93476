/* Listings of files, buffers, threads and holds. They take no slot and no lock. */
#include "lib/admin/listing.h"

#include "shm/table/dirty.h"
#include "shm/lock/filetable.h"
#include "shm/watch/heat.h"
#include "shm/lock/repair.h"

#include <stdlib.h>

/* The same just after the entry is retired, for what is still on its way. */
static uint64_t file_id(const struct segment *seg, uint32_t file)
{
	return (PEEK(seg->files[file].generation) - 1) / 2 * seg->geometry.max_files + file;
}

const struct known_file *known_file(struct known_files *known, const struct segment *seg,
				    uint32_t file)
{
	struct known_file *found = &known->files[file % KNOWN_FILES];
	uint64_t id = file_id(seg, file);

	if (found->id != id) {
		found->id = id;
		file_path(seg, file, found->path);
	}
	return found;
}

/* The tag of a buffer that has its page's bytes, or 0. */
static uint64_t cached_tag(const struct segment *seg, uint32_t id)
{
	uint64_t tag = PEEK(seg->buffers[id].tag);

	return PEEK(seg->buffers[id].word) & WORD_VALID && tag_file(tag) <= seg->geometry.max_files
		       ? tag
		       : 0;
}

static int fail_memory(void)
{
	return fail_errno(-ENOMEM, "cannot make the listing");
}

int bp_files(bp_pool *pool, int (*visit)(const struct bp_file_info *file, void *arg), void *arg)
{
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;
	uint32_t *cached = calloc(seg->geometry.max_files + 1, sizeof(*cached));

	if (!cached)
		return fail_memory();
	for (uint32_t id = buffer_top(seg); id > 0; id--)
		cached[tag_file(cached_tag(seg, id))]++;
	for (uint32_t file = 1; file <= file_top(seg) && result == 0; file++) {
		const struct file_entry *entry = &seg->files[file];

		if (!file_in_use(entry))
			continue;
		struct path path = path_of(seg, file);
		struct bp_file_info info = {
			.path = path.text,
			.size_bytes = file_size(entry),
			.cached = cached[file],
			.dirty = PEEK(entry->dirty_count),
			.hits = PEEK(entry->hits),
			.misses = PEEK(entry->misses),
			.id = file_id(seg, file),
			.flags = PEEK(entry->flags),
			.open = mark_test(seg, file_mark(file)) > 0,
			.unlinked = PEEK(entry->name) != NAME_LINKED,
			.write_error = PEEK(entry->write_error),
			.sync_error = PEEK(entry->sync_error),
		};

		if (PEEK(entry->name) != NAME_DELETED || info.open || info.sync_error)
			result = visit(&info, arg);
	}
	free(cached);
	return result;
}

struct holding {
	uint32_t buffer;
	uint32_t slot;
	unsigned mode;
};

/* Into SLOT_HOLDS places. Returns how many. */
static uint32_t holdings_of(const struct segment *seg, uint32_t slot, struct holding *holdings)
{
	uint32_t top = PEEK(seg->slots[slot].hold_top);
	uint32_t count = 0;

	for (uint32_t i = 0; i < top && i < SLOT_HOLDS; i++) {
		uint32_t hold = PEEK(seg->slots[slot].holds[i]);
		uint32_t id = hold_buffer(hold);

		if (!id || id > buffer_top(seg))
			continue;
		uint64_t word = PEEK(seg->buffers[id].word);
		bool waiting = PEEK(seg->slots[slot].wait_serial) % 2 &&
			       PEEK(seg->slots[slot].wait_kind) == WAIT_READERS &&
			       PEEK(seg->slots[slot].wait_target) == id;

		if ((word & WORD_WRITER) == slot && !waiting)
			holdings[count++] = (struct holding){id, slot, BP_WRITE};
		else if (hold_kind(hold) >= HOLD_READ)
			holdings[count++] = (struct holding){id, slot, BP_READ};
		else if (hold_kind(hold) == HOLD_PIN)
			holdings[count++] = (struct holding){id, slot, BP_PIN};
	}
	return count;
}

int bp_holds(bp_pool *pool, int (*visit)(const struct bp_hold_info *hold, void *arg), void *arg)
{
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;

	(void)repair_all(seg);
	for (uint32_t slot = 1; slot <= slot_top(seg) && result == 0; slot++) {
		struct holding holdings[SLOT_HOLDS];
		uint32_t count = holdings_of(seg, slot, holdings);

		for (uint32_t i = 0; i < count && result == 0; i++) {
			uint64_t tag = PEEK(seg->buffers[holdings[i].buffer].tag);

			if (!tag_file(tag) || tag_file(tag) > file_top(seg))
				continue;
			struct path path = path_of(seg, tag_file(tag));

			result = visit(&(struct bp_hold_info){path.text, tag_page(tag), slot,
							      holdings[i].mode},
				       arg);
		}
	}
	return result;
}

static int strength(unsigned mode)
{
	return mode == BP_WRITE ? 2 : mode == BP_READ;
}

/* By buffer, and the strongest last. */
static int compare_holdings(const void *left, const void *right)
{
	const struct holding *a = left;
	const struct holding *b = right;

	if (a->buffer != b->buffer)
		return a->buffer < b->buffer ? -1 : 1;
	return strength(a->mode) - strength(b->mode);
}

/* Sorted, and ended by buffer 0. */
static struct holding *all_holdings(const struct segment *seg)
{
	uint32_t top = slot_top(seg);
	struct holding *holdings = calloc((size_t)top * SLOT_HOLDS + 1, sizeof(*holdings));
	size_t count = 0;

	if (!holdings)
		return NULL;
	for (uint32_t slot = 1; slot <= top; slot++)
		count += holdings_of(seg, slot, holdings + count);
	qsort(holdings, count, sizeof(*holdings), compare_holdings);
	return holdings;
}

static void describe_page(const struct segment *seg, uint64_t tag, struct known_files *known,
			  struct bp_buffer_info *info)
{
	const struct known_file *file = known_file(known, seg, tag_file(tag));
	const struct buffer_links *links = &seg->links[info->buffer];
	bool dirty = buffer_is_dirty(seg, info->buffer);
	uint32_t dirtied_ms = PEEK(links->dirtied_ms);
	uint32_t now_ms = coarse_ms();

	info->path = file->path;
	info->file_id = file->id;
	info->page = tag_page(tag);
	info->recent_hits = heat_at(links, now_ms);
	info->dirty_microseconds = dirty ? (now_ms - dirtied_ms) * UINT64_C(1000) + 1 : 0;
}

int bp_buffers(bp_pool *pool, int (*visit)(const struct bp_buffer_info *buffer, void *arg),
	       void *arg)
{
	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;

	(void)repair_all(seg);

	struct known_files *known = calloc(1, sizeof(*known));
	struct holding *holdings = all_holdings(seg);
	const struct holding *next = holdings;
	int result = known && holdings ? 0 : fail_memory();

	for (uint32_t id = 1; result == 0 && id <= buffer_top(seg); id++) {
		struct bp_buffer_info info = {.buffer = id};
		uint64_t tag = cached_tag(seg, id);

		for (; next->buffer == id; next++) {
			if (!tag_file(tag))
				continue;
			info.holders++;
			info.mode = next->mode;
			info.holder_pid = PEEK(seg->slots[next->slot].pid);
		}
		if (tag_file(tag))
			describe_page(seg, tag, known, &info);
		if (info.path || id <= buffer_count(seg))
			result = visit(&info, arg);
	}
	free(holdings);
	free(known);
	return result;
}

/* What the lock at that offset stands for. */
static const char *lock_name(const struct segment *seg, uint32_t offset)
{
	size_t files = (size_t)((char *)seg->files - (char *)seg->header);

	if (offset == offsetof(struct header, resize_lock) ||
	    offset == offsetof(struct header, tier.lock))
		return "resize";
	if (offset == offsetof(struct header, table_lock))
		return "file table";
	if (offset < files)
		return "spinlock";
	switch ((offset - files) % sizeof(struct file_entry)) {
	case offsetof(struct file_entry, lock):
		return "file";
	case offsetof(struct file_entry, dirty_lock):
		return "spinlock";
	default:
		return "sync";
	}
}

static void describe_wait(const struct segment *seg, const struct slot *slot,
			  struct bp_thread_info *info, char *path)
{
	uint64_t since = PEEK(slot->wait_since_ns);
	uint64_t now = monotonic_ns();
	uint64_t tag = PEEK(slot->wait_tag);
	uint32_t blocker = PEEK(slot->wait_blocker);

	info->wait_microseconds = now > since ? (now - since) / 1000 + 1 : 1;
	if (blocker && blocker <= slot_top(seg)) {
		info->blocker_slot = blocker;
		info->blocker_pid = PEEK(seg->slots[blocker].pid);
	}
	if (PEEK(slot->wait_kind) == WAIT_LOCK)
		info->wait_for = lock_name(seg, PEEK(slot->wait_target));
	else
		info->wait_for = tag ? "page" : "thread";
	if (tag_file(tag) && tag_file(tag) <= file_top(seg)) {
		file_path(seg, tag_file(tag), path);
		info->wait_path = path;
		info->wait_page = tag_page(tag);
	}
}

static uint64_t own_count(const struct slot *slot, enum counter which)
{
	uint64_t before = PEEK(slot->inherited[which]);
	uint64_t now = PEEK(slot->counters[which]);

	return now > before ? now - before : 0;
}

int bp_threads(bp_pool *pool, int (*visit)(const struct bp_thread_info *thread, void *arg),
	       void *arg)
{
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	(void)repair_all(&pool->seg);
	for (uint32_t id = 1; id <= slot_top(&pool->seg) && result == 0; id++) {
		const struct slot *slot = &pool->seg.slots[id];
		char command[sizeof(slot->command) + 1] = "";
		char path[PATH_MAX];

		if (!slot_in_use(slot))
			continue;
		struct bp_thread_info info = {
			.command = command,
			.hits = own_count(slot, COUNT_hits),
			.misses = own_count(slot, COUNT_misses),
			.reads = own_count(slot, COUNT_reads),
			.writes = own_count(slot, COUNT_writes),
			.slot = id,
			.held = slot_held(slot),
			.pid = PEEK(slot->pid),
			.tid = PEEK(slot->tid),
		};

		for (size_t i = 0; i < sizeof(slot->command); i++)
			command[i] = PEEK(slot->command[i]);
		if (atomic_load(&slot->wait_serial) % 2)
			describe_wait(&pool->seg, slot, &info, path);
		result = visit(&info, arg);
	}
	return result;
}
