/* The compressed tier's memory: an indexed log of records. tier.c explains why it is safe. */
#ifndef SHM_TABLE_TIER_H
#define SHM_TABLE_TIER_H

#include "shm/base/slot.h"

#define TIER_UNIT 32 /* Positions in the log count in units of this many bytes. */

/* The tier's layout, which holds from tier_enter() to tier_leave(). */
struct tier {
	struct tier_state *state;
	_Atomic uint64_t *index;
	char *log;
	uint64_t buckets;
	/* The units in one lap. A page of slack follows, so that no record is split. */
	uint64_t units;
};

static inline bool tier_is_on(const struct segment *seg)
{
	return unlikely(PEEK(seg->header->tier.bytes));
}

/* Returns false if the tier is off. Otherwise its memory and layout stay until tier_leave(). */
bool tier_enter(struct thread *thread, struct tier *tier);
void tier_leave(struct thread *thread);

/*
 * The caller of the next four functions holds the page. tier_allot() returns the position for a new
 * record, which is never 0 and is given out once.
 */
uint64_t tier_allot(const struct tier *tier, size_t bytes);
void tier_publish(const struct tier *tier, uint64_t tag, uint64_t position);
/* Returns the position where the page's record may be, or 0. */
uint64_t tier_find(const struct tier *tier, uint64_t tag);
void tier_remove(const struct tier *tier, uint64_t tag);

static inline char *tier_record(const struct tier *tier, uint64_t position)
{
	return tier->log + position % tier->units * TIER_UNIT;
}

/* Whether the log will soon come round to that position. */
bool tier_expires_soon(const struct tier *tier, uint64_t position);

/*
 * Removes the page's entries. Its writer calls this before any change to the buffer or to the page
 * in its file.
 */
void tier_forget(struct thread *thread, uint64_t tag);

/*
 * Voids a file's records before its pages are dropped. Returns true if the caller must then call
 * tier_resume_file().
 */
bool tier_suspend_file(struct thread *thread, uint32_t file);
/* Ends a suspension, even one whose owner died. The caller holds the file's lock. */
void tier_resume_file(struct file_entry *entry);

/* Gives a pool that nobody else can see yet a tier. */
int tier_format(struct segment *seg, uint64_t bytes);
/*
 * Resizes the tier; a change of size empties it. The caller holds the tier's lock. After a failure
 * the tier has the old size.
 */
int tier_resize(struct thread *thread, uint64_t bytes);
/*
 * Returns the number of pages in the tier, as a hint. Records of an old epoch count until they are
 * overwritten.
 */
uint64_t tier_pages(const struct segment *seg);

#endif
