/*
 * Each file's list of dirty buffers.
 *
 * The entry's dirty_lock guards its list. A buffer's dirty_file is the truth, and the entry notes
 * the step under way, so after a death the lock's next holder mends the list by that one buffer.
 */
#include "shm/table/dirty.h"

#include "shm/base/clock.h"
#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#define COLLECT_STEPS 256 /* Under one hold of the lock. */

/* The count never passes through a value below the truth, so 0 can be trusted without the lock. */
static void link_buffer(struct segment *seg, struct file_entry *entry, uint32_t id)
{
	const struct dirty_step *step = &entry->dirty_step;

	seg->links[id].dirty_prev = step->prev;
	seg->links[id].dirty_next = step->next;
	*(step->prev ? &seg->links[step->prev].dirty_next : &entry->dirty_head) = id;
	*(step->next ? &seg->links[step->next].dirty_prev : &entry->dirty_tail) = id;
}

static void begin_step(struct file_entry *entry, uint32_t id, uint32_t prev, uint32_t next,
		       uint32_t others)
{
	entry->dirty_step.prev = prev;
	entry->dirty_step.next = next;
	entry->dirty_step.others = others;
	PUBLISH(entry->dirty_step.buffer, id);
	death_barrier();
}

/* A buffer that is not dirty has left the links already, or has not entered them yet. */
static void mend(struct segment *seg, uint32_t file)
{
	struct file_entry *entry = &seg->files[file];
	uint32_t id = PEEK(entry->dirty_step.buffer);

	if (!id || id > buffer_top(seg))
		return;
	bool dirty = PEEK(seg->links[id].dirty_file) == file;

	if (dirty)
		link_buffer(seg, entry, id);
	POKE(entry->dirty_count, entry->dirty_step.others + dirty);
	PUBLISH(entry->dirty_step.buffer, 0);
}

int dirty_lock(struct thread *thread, uint32_t file)
{
	int damaged = spin_acquire(thread, &thread->seg->files[file].dirty_lock);

	if (damaged > 0)
		mend(thread->seg, file);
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
	begin_step(entry, id, entry->dirty_tail, 0, PEEK(entry->dirty_count));
	POKE(seg->links[id].dirtied_ms, now);
	seg->links[id].dirty_serial = ++entry->dirty_serial;
	POKE(entry->dirty_count, entry->dirty_step.others + 1);
	PUBLISH(seg->links[id].dirty_file, file);
	death_barrier();
	link_buffer(seg, entry, id);
	PUBLISH(entry->dirty_step.buffer, 0);
	lock_release(thread, &entry->dirty_lock);
	atomic_fetch_or(&seg->buffers[id].word, WORD_DIRTY);
	wakeup_if_wanted(seg->header, WAKE_ON_DIRTY);
	return 0;
}

static void unlink_buffer(struct segment *seg, struct file_entry *entry, uint32_t id)
{
	struct buffer_links *links = &seg->links[id];
	uint32_t prev = links->dirty_prev;
	uint32_t next = links->dirty_next;

	atomic_fetch_and(&seg->buffers[id].word, ~WORD_DIRTY);
	begin_step(entry, id, prev, next, PEEK(entry->dirty_count) - 1);
	*(prev ? &seg->links[prev].dirty_next : &entry->dirty_head) = next;
	*(next ? &seg->links[next].dirty_prev : &entry->dirty_tail) = prev;
	PUBLISH(links->dirty_file, 0);
	PUBLISH(links->log_file, 0);
	if (PEEK(seg->buffers[id].word) & WORD_LOGGED)
		atomic_fetch_and(&seg->buffers[id].word, ~WORD_LOGGED);
	PUBLISH(entry->dirty_count, entry->dirty_step.others);
	PUBLISH(entry->dirty_step.buffer, 0);
}

int dirty_remove(struct thread *thread, const uint32_t *ids, uint32_t count)
{
	struct segment *seg = thread->seg;
	uint32_t file = tag_file(PEEK(seg->buffers[ids[0]].tag));
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	/* Two readers may have written the same page, so it may have left the list already. */
	for (uint32_t i = 0; i < count; i++)
		if (PEEK(seg->links[ids[i]].dirty_file))
			unlink_buffer(seg, &seg->files[file], ids[i]);
	lock_release(thread, &seg->files[file].dirty_lock);
	return 0;
}

int dirty_give_turn(struct thread *thread, uint32_t file)
{
	lock_give_turn(thread, &thread->seg->files[file].dirty_lock);
	return dirty_lock(thread, file);
}

int dirty_collect(struct thread *thread, uint32_t file, struct dirty_page *pages, uint32_t capacity)
{
	struct segment *seg = thread->seg;
	struct file_entry *entry = &seg->files[file];
	int err = dirty_lock(thread, file);

	if (err < 0)
		return err;
	uint32_t total = PEEK(entry->dirty_count);
	uint32_t newest = entry->dirty_serial;
	uint32_t id = total <= capacity ? entry->dirty_head : 0;
	uint32_t found = 0;
	uint32_t youngest = UINT32_MAX; /* The least age of those found, counted in joins. */

	for (uint32_t steps = 1; id && found < total; steps++) {
		uint32_t serial = seg->links[id].dirty_serial;

		/* The pages that have joined since the start lie at the end, and are not wanted. */
		if (serial - newest - 1 < entry->dirty_serial - newest)
			break;
		if (newest - serial < youngest) {
			youngest = newest - serial;
			pages[found++] = (struct dirty_page){PEEK(seg->buffers[id].tag), id};
		}
		if (steps % COLLECT_STEPS == 0 && (err = dirty_give_turn(thread, file)) < 0)
			return err;
		/* If our place has left the list, we find it again from the head. */
		if (PEEK(seg->links[id].dirty_file) == file &&
		    seg->links[id].dirty_serial == serial)
			id = seg->links[id].dirty_next;
		else
			id = entry->dirty_head;
	}
	lock_release(thread, &entry->dirty_lock);
	return (int)(total <= capacity ? found : total);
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
