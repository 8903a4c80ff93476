/* A thread's io_uring, by which it has many direct reads or writes in flight at once. */
#ifndef LIB_BASE_URING_H
#define LIB_BASE_URING_H

#include "shm/base/slot.h"

#include <sys/uio.h>

struct uring;

struct request {
	const struct iovec *parts;
	uint32_t count;
	uint64_t offset;
	int64_t result; /* The bytes that were moved, or a negative errno. */
};

/* Returns the thread's ring, which it makes if *ring is NULL and not `refused`; or NULL. */
struct uring *uring_get(struct segment *seg, struct uring **ring, bool *refused);
/*
 * Runs up to BATCH_PAGES requests, and returns when none is in flight. One that the kernel did not
 * take has the result -EAGAIN. `holds` are those of the buffers that the requests touch.
 */
void uring_run(struct uring *ring, struct thread *thread, int fd, bool writing,
	       struct request *requests, uint32_t count, const uint64_t *holds);
/* The ring may be NULL. A forked child frees its copies, since they would outlive the parent's. */
void uring_free(struct uring *ring);

/* Returns what a thread of this process would get, if that can be tried without risk. */
enum io_method uring_probe(void);

#endif
