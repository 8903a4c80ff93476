/*
 * A thread's io_uring, by which it has many direct reads or writes in flight at once.
 *
 * Only its own thread uses a ring. The ring's I/O lock excludes nobody: it is a kernel lock on one
 * byte of the segment, which outlasts a dead thread until the ring's last request has ended.
 *
 * The slot names the ring's I/O lock for as long as requests are in flight. Repair leaves their
 * buffers alone until that lock has gone, so no late read lands in another's page, and no late
 * write after a newer one.
 */
#include "lib/base/uring.h"

#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/clock.h"
#include "shm/base/fd.h"
#include "shm/base/futex.h"
#include "shm/base/liveness.h"
#include "shm/base/mutex.h"

#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SUBMIT_EVERY 16

struct uring {
	struct io_uring ring;
	ino_t inode; /* By which we know the ring's fd, since the program may have closed it. */
	uint64_t io_lock;
	bool broken;
};

static bool is_turned_off(void)
{
	const char *value = secure_getenv("BUFPOOL_IO_URING");

	return value && strcmp(value, "0") == 0;
}

static bool has_its_fd(const struct uring *ring)
{
	struct stat st;

	return fstat(ring->ring.ring_fd, &st) == 0 && st.st_ino == ring->inode &&
	       !S_ISREG(st.st_mode);
}

void uring_free(struct uring *ring)
{
	if (!ring)
		return;
	NO_CANCEL();
	if (!has_its_fd(ring))
		ring->ring.ring_fd = -1;
	io_uring_queue_exit(&ring->ring);
	free(ring);
}

/* After this, only the ring refers to the lock's description. */
static int give_lock(struct segment *seg, struct uring *ring)
{
	/* A close of the segment would drop a liveness lock that is a POSIX lock. */
	int fd = segment_posix_fd(seg->inode) >= 0 ? -EACCES : segment_reopen(seg);
	int err = fd < 0 ? fd : liveness_lock_io(fd, &ring->io_lock);

	if (err == 0)
		err = io_uring_register_files(&ring->ring, &fd, 1);
	if (fd >= 0)
		segment_close_fd(fd);
	return err;
}

/* A seccomp filter may allow a ring to be made, and refuse its use. */
static bool may_enter(const struct uring *ring)
{
	return syscall(SYS_io_uring_enter, ring->ring.ring_fd, 0, 0, 0, NULL, 0L) == 0;
}

/* Returns NULL with the cause in *err. */
static struct uring *make(struct segment *seg, int *err)
{
	ABOVE_STREAMS();
	struct uring *ring = calloc(1, sizeof(*ring));
	struct stat st;

	*err = ring ? io_uring_queue_init(BATCH_PAGES, &ring->ring, 0) : -ENOMEM;
	if (*err < 0) {
		free(ring);
		return NULL;
	}
	ring->inode = fstat(ring->ring.ring_fd, &st) == 0 ? st.st_ino : 0;
	/* Before Linux 5.12 all rings have one inode, and their workers are not the process's. */
	if (ring->ring.ring_fd > STDERR_FILENO && may_enter(ring) &&
	    ring->ring.features & IORING_FEAT_NATIVE_WORKERS && (*err = give_lock(seg, ring)) == 0)
		return ring;
	io_uring_queue_exit(&ring->ring);
	free(ring);
	return NULL;
}

struct uring *uring_get(struct segment *seg, struct uring **ring, bool *refused)
{
	if (*refused || (*ring && !(*ring)->broken && has_its_fd(*ring)))
		return *ring;
	NO_CANCEL();
	/* A fork must not copy a ring that its handler cannot find. */
	fork_lock();
	uring_free(*ring);

	int err = 0;

	*ring = is_turned_off() ? NULL : make(seg, &err);
	/* A shortage of fds passes, so the next batch asks again. */
	*refused = !*ring && err != -EMFILE && err != -ENFILE;
	fork_unlock();
	POKE(seg->header->io_method, *ring ? IO_URING : IO_SINGLE);
	return *ring;
}

enum io_method uring_probe(void)
{
	struct io_uring ring;

	/* Some filters kill a process for the attempt. */
	if (!is_turned_off() && prctl(PR_GET_SECCOMP) != 0)
		return IO_UNTRIED;
	/* A ring of no entries is invalid where rings are allowed. Ending a real one interrupts the
	 * thread. */
	return !is_turned_off() && io_uring_queue_init(0, &ring, 0) == -EINVAL ? IO_URING
									       : IO_SINGLE;
}

/* Nothing may end this early, since the buffers would be given away with their I/O in flight. */
static void reap(struct uring *ring, struct request *requests, uint32_t submitted)
{
	for (uint32_t done = 0; done < submitted;) {
		struct io_uring_cqe *completion;

		if (io_uring_peek_cqe(&ring->ring, &completion) == 0) {
			requests[completion->user_data].result = completion->res;
			io_uring_cqe_seen(&ring->ring, completion);
			done++;
			continue;
		}
		int err = io_uring_wait_cqe_nr(&ring->ring, &completion, submitted - done);

		if (err < 0 && err != -EINTR)
			sleep_ns(MILLISECOND_NS / 10);
	}
}

void uring_run(struct uring *ring, struct thread *thread, int fd, bool writing,
	       struct request *requests, uint32_t count, const uint64_t *holds)
{
	struct slot *slot = thread->slot;
	uint32_t submitted = 0;

	for (size_t i = 0; i < SLOT_HOLDS / 64; i++)
		POKE(slot->in_flight[i], holds[i]);
	atomic_store(&slot->io_lock, ring->io_lock);
	for (uint32_t i = 0; i < count; i++)
		requests[i].result = -EAGAIN;
	/* The disk starts on the first few while the kernel is still preparing the rest. */
	for (uint32_t i = 0; i < count && !ring->broken; i++) {
		struct io_uring_sqe *entry = io_uring_get_sqe(&ring->ring);

		(writing ? io_uring_prep_writev : io_uring_prep_readv)(
			entry, fd, requests[i].parts, requests[i].count, requests[i].offset);
		entry->user_data = i;
		if (i + 1 < count && (i + 1) % SUBMIT_EVERY)
			continue;
		int taken = io_uring_submit(&ring->ring);

		submitted += taken > 0 ? (uint32_t)taken : 0;
		ring->broken = submitted != i + 1;
	}
	reap(ring, requests, submitted);
	PUBLISH(slot->io_lock, 0);
}
