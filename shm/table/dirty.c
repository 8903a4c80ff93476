/*
 * Each file's list of dirty buffers. The file's dirty_lock guards the list. After a death under
 * that lock, its next owner rebuilds the list from each buffer's dirty_file.
 */
#include "shm/table/dirty.h"

#include "shm/base/clock.h"
#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

static void append(struct segment *seg, struct file_entry *entry, uint32_t id)
{
	seg->links[id].dirty_next = 0;
	seg->links[id].dirty_prev = entry->dirty_tail;
	if (entry->dirty_tail)
		seg->links[entry->dirty_tail].dirty_next = id;
	else
		entry->dirty_head = id;
	entry->dirty_tail = id;
}

/*
 * Rebuilds a file's list. dirty_count is never below the true count, even midway, so 0 can be
 * trusted without the lock.
 */
static void rebuild(struct segment *seg, uint32_t file)
{
	struct file_entry *entry = &seg->files[file];
	uint32_t buffers = buffer_top(seg);
	uint32_t long_ago = coarse_ms() - INT32_MAX / 2;
	uint32_t found = 0;

	entry->dirty_head = 0;
	entry->dirty_tail = 0;
	for (uint32_t id = 1; id <= buffers; id++)
		if (PEEK(seg->links[id].dirty_file) == file) {
			/* The order of age is lost, so all count as old. */
			POKE(seg->links[id].dirtied_ms, long_ago);
			append(seg, entry, id);
			found++;
		}
	PUBLISH(entry->dirty_count, found);
}

int dirty_lock(struct thread *thread, uint32_t file)
{
	int damaged = spin_acquire(thread, &thread->seg->files[file].dirty_lock);

	if (damaged > 0)
		rebuild(thread->seg, file);
	return damaged < 0 ? damaged : 0;
}

int dirty_add(struct thread *thread, uint32_t id)
{
	struct segment *seg = thread->seg;
	uint32_t file = tag_file(PEEK(seg->buffers[id].tag));
	struct file_entry *entry = &seg->files[file];
	uint32_t now = coarse_ms();
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	POKE(seg->links[id].dirtied_ms, now);
	POKE(entry->dirty_count, PEEK(entry->dirty_count) + 1);
	PUBLISH(seg->links[id].dirty_file, file);
	append(seg, entry, id);
	lock_release(thread, &entry->dirty_lock);
	wakeup_if_wanted(seg->header, WAKE_ON_DIRTY);
	return 0;
}

static void detach(struct segment *seg, struct file_entry *entry, uint32_t id)
{
	struct buffer_links *links = &seg->links[id];

	if (links->dirty_prev)
		seg->links[links->dirty_prev].dirty_next = links->dirty_next;
	else
		entry->dirty_head = links->dirty_next;
	if (links->dirty_next)
		seg->links[links->dirty_next].dirty_prev = links->dirty_prev;
	else
		entry->dirty_tail = links->dirty_prev;
	PUBLISH(links->dirty_file, 0);
	PUBLISH(links->log_file, 0);
	PUBLISH(entry->dirty_count, PEEK(entry->dirty_count) - 1);
}

int dirty_remove(struct thread *thread, const uint32_t *ids, uint32_t count)
{
	struct segment *seg = thread->seg;
	uint32_t file = tag_file(PEEK(seg->buffers[ids[0]].tag));
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	/* Two readers may have written the same page. */
	for (uint32_t i = 0; i < count; i++)
		if (PEEK(seg->links[ids[i]].dirty_file))
			detach(seg, &seg->files[file], ids[i]);
	lock_release(thread, &seg->files[file].dirty_lock);
	return 0;
}

int dirty_collect(struct thread *thread, uint32_t file, struct dirty_page *pages, uint32_t capacity)
{
	struct segment *seg = thread->seg;
	struct file_entry *entry = &seg->files[file];
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	uint32_t total = PEEK(entry->dirty_count);
	uint32_t id = entry->dirty_head;

	for (uint32_t i = 0; total <= capacity && i < total; i++) {
		pages[i] = (struct dirty_page){.tag = PEEK(seg->buffers[id].tag), .buffer = id};
		id = seg->links[id].dirty_next;
	}
	lock_release(thread, &entry->dirty_lock);
	return (int)total;
}

int dirty_collect_aged(struct thread *thread, uint32_t file, uint32_t age_ms,
		       struct dirty_page *pages, uint32_t capacity, uint32_t *next_ms)
{
	struct segment *seg = thread->seg;
	uint32_t found = 0;
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	uint32_t now = coarse_ms();

	for (uint32_t id = seg->files[file].dirty_head; id; id = seg->links[id].dirty_next) {
		uint32_t age = now - PEEK(seg->links[id].dirtied_ms);
		uint32_t left = age < age_ms ? age_ms - age : 0;

		if (left > 0 || found == capacity) {
			*next_ms = left < *next_ms ? left : *next_ms;
			break;
		}
		pages[found++] =
			(struct dirty_page){.tag = PEEK(seg->buffers[id].tag), .buffer = id};
	}
	lock_release(thread, &seg->files[file].dirty_lock);
	return (int)found;
}

uint64_t dirty_total(const struct segment *seg)
{
	uint64_t total = 0;

	for (uint32_t file = file_top(seg); file > 0; file--)
		total += PEEK(seg->files[file].dirty_count);
	return total;
}
