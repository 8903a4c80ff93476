/* Recording what an operator will want to know afterwards. Nothing here waits, or can fail. */
#ifndef SHM_LOCK_EVENTS_H
#define SHM_LOCK_EVENTS_H

#include "shm/base/clock.h"
#include "shm/base/slot.h"

#define SERIOUS_NS SECOND_NS /* A wait or an I/O that takes this long is serious. */

enum resize_detail {
	RESIZED_POOL,
	RESIZED_TIER
};

/* The bits of a death's detail. */
#define DIED_WAITING 1U
#define DIED_AS_THREAD 2U

/* A setting's detail is its number, or this. */
#define SETTING_POLICY SETTING_COUNT

struct party party_of(const struct segment *seg, uint32_t slot);
/* Starts an event of the slot's thread or, for slot 0, of the calling one. */
struct event event_begin(const struct segment *seg, enum event_kind kind, uint32_t slot);
void event_set_path(struct event *event, const char *path);
/* Names a file entry, unless that is 0, and one of its pages or NO_PAGE. */
void event_set_page(const struct segment *seg, struct event *event, uint32_t file, uint64_t page);
/* Adds the event to the ring, and wakes bgwriter to log a serious one. */
void event_end(struct segment *seg, struct event *event);

/* Counts a duration in its histogram. Returns whether it is long enough for an event. */
bool timing_add(struct thread *thread, enum timing timing, uint64_t duration_ns);
/* Counts the duration of an I/O, and records it if it was slow. */
void event_io(struct thread *thread, enum timing timing, uint32_t file, uint64_t page,
	      uint64_t duration_ns);
/* Records a failed I/O, unless the file has had the same errno within the last minute. */
void event_io_error(struct thread *thread, enum timing timing, uint32_t file, uint64_t page,
		    int error);
/* Gives the file a sync error, which is an errno, and records that. */
void event_sync_error(struct thread *thread, uint32_t file, int error);
/* Records a checkpoint that began at that time. `err` is its result. */
void event_checkpoint(struct thread *thread, bool timed, uint64_t start_ns, uint64_t pages,
		      int err);
/* Records the death of a slot's thread, before repair undoes its changes. */
void event_death(struct segment *seg, uint32_t slot);

/* Records a resize that began at that time, from `before` bytes to `bytes`. */
void event_resize(struct thread *thread, enum resize_detail what, uint64_t start_ns,
		  uint64_t before, uint64_t bytes, int err);

#endif
