/* The compressed tier's memory: a log of records and an index into it. tier.c argues for it. */
#ifndef SHM_TABLE_TIER_H
#define SHM_TABLE_TIER_H

#include "shm/base/slot.h"

#define TIER_UNIT 32 /* Positions in the log count in these. */

/* The tier as it is for one visit. */
struct tier {
	struct tier_state *state;
	_Atomic uint64_t *index;
	char *log;
	uint64_t buckets;
	uint64_t units; /* In one lap. A page of slack follows, so that no record is split. */
};

static inline bool tier_is_on(const struct segment *seg)
{
	return unlikely(PEEK(seg->header->tier.bytes));
}

/* False if it is off. Otherwise its memory and its shape stay until tier_leave(). */
bool tier_enter(struct thread *thread, struct tier *tier);
void tier_leave(struct thread *thread);

/* For these the caller holds the page. A position is never 0, and is given out once. */
uint64_t tier_allot(const struct tier *tier, size_t bytes);
void tier_publish(const struct tier *tier, uint64_t tag, uint64_t position);
/* Where the page's record may be, or 0. */
uint64_t tier_find(const struct tier *tier, uint64_t tag);
void tier_remove(const struct tier *tier, uint64_t tag);

static inline char *tier_record(const struct tier *tier, uint64_t position)
{
	return tier->log + position % tier->units * TIER_UNIT;
}

/* Whether the log will soon come round to that position. */
bool tier_is_fading(const struct tier *tier, uint64_t position);

/* For the page's writer, before any change to the buffer or to the page in its file. */
void tier_forget(struct thread *thread, uint64_t tag);

/* Before a drop of a file's pages: voids its records. True if the caller must then resume it. */
bool tier_suspend_file(struct thread *thread, uint32_t file);
/* Under the file's lock. Also for a suspension whose owner died. */
void tier_resume_file(struct file_entry *entry);

/* Gives a pool that nobody else can see yet a tier. */
int tier_format(struct segment *seg, uint64_t bytes);
/* Under the tier's lock. Empties it. After a failure it has the old size. */
int tier_resize(struct thread *thread, uint64_t bytes);
/* A sum of hints. Records of an old epoch count until they are overwritten. */
uint64_t tier_pages(const struct segment *seg);

#endif
