/*
 * Liveness locks: kernel locks that last exactly as long as an address space.
 *
 * A process takes a record's lock before it puts the record in use, and frees the record before it
 * drops the lock. So a record that is in use and unlocked is a dead process's.
 */
#include "shm/base/liveness.h"

#include "shm/base/fd.h"
#include "shm/base/mutex.h"
#include "shm/base/random.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define REPAIR_BYTES                                                                               \
	(UINT64_C(1) << 20) /* A record's second byte lies this far behind its first. */

static int set_lock(int fd, int command, short type, uint64_t byte)
{
	struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};

	if (fcntl(fd, command, &lock) == 0)
		return 0;
	return errno == EACCES ? -EAGAIN : last_error();
}

int liveness_test(int fd, uint32_t process)
{
	return fd_test_lock(fd, process, 1);
}

int liveness_lock_repair(int fd, uint32_t process, bool lock)
{
	/* A POSIX lock needs no new description, and no child inherits it. */
	return set_lock(fd, F_SETLK, lock ? F_WRLCK : F_UNLCK, REPAIR_BYTES + process);
}

int liveness_lock_io(int fd, uint64_t *byte)
{
	*byte = 2 * REPAIR_BYTES + (random_word() >> 2);
	return set_lock(fd, F_OFD_SETLK, F_RDLCK, *byte);
}

bool io_may_be_in_flight(struct segment *seg, uint64_t byte)
{
	int fd = byte ? segment_fd(seg) : 0;

	return byte && (fd < 0 || fd_test_lock(fd, byte, 1) != 0);
}

int process_lives(struct segment *seg, uint32_t process)
{
	if (!process || process > process_top(seg) ||
	    !(atomic_load(&seg->processes[process]) & PROCESS_ATTACHED))
		return 0;
	if (process == own_process(seg))
		return 1;
	int fd = segment_fd(seg);

	return fd < 0 ? fd : liveness_test(fd, process);
}

/* Returns a free record that is now locked through the fd, or an error. */
static int lock_free_record(struct segment *seg, int fd, int command)
{
	for (uint32_t process = 1; process <= max_processes(&seg->geometry); process++) {
		if (PEEK(seg->processes[process]) & PROCESS_ATTACHED)
			continue;
		int err = set_lock(fd, command, F_WRLCK, process);

		if (err == -EAGAIN)
			continue;
		/* Another process may have taken the record and died since we looked. */
		if (err < 0 || !(atomic_load(&seg->processes[process]) & PROCESS_ATTACHED))
			return err < 0 ? err : (int)process;
		(void)set_lock(fd, command, F_UNLCK, process);
	}
	return -EUSERS;
}

static int lock_by_mapping(struct segment *seg, int fd, struct liveness *liveness, bool for_child)
{
	int process = lock_free_record(seg, fd, F_OFD_SETLK);
	void *page = process < 0 ? NULL : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return last_error();
	if (!page)
		return process;
	liveness->mapping = page;

	int err = for_child ? 0 : liveness_keep_from_children(liveness);

	if (err < 0)
		munmap(page, 1);
	return err < 0 ? err : process;
}

static int lock_record(struct segment *seg, struct liveness *liveness, bool for_child)
{
	/* Closing a new fd would drop a POSIX lock that the process rests on. */
	int fd = segment_posix_fd(seg->inode) >= 0 ? -EACCES : segment_reopen(seg);

	if (fd >= 0) {
		int process = lock_by_mapping(seg, fd, liveness, for_child);

		close(fd);
		return process;
	}
	if (fd != -EACCES && fd != -EPERM && fd != -EIDRM && fd != -ENOTDIR)
		return fd;
	if (for_child || (fd = segment_fd(seg)) < 0)
		return for_child ? -EACCES : fd;
	int process = lock_free_record(seg, fd, F_SETLK);

	liveness->mapping = NULL;
	segment_note_posix_lock(seg, process > 0);
	return process;
}

int liveness_take(struct segment *seg, struct liveness *liveness, bool for_child)
{
	fork_lock();

	int process = lock_record(seg, liveness, for_child);

	if (process > 0) {
		_Atomic uint32_t *state = &seg->processes[process];
		uint32_t top = atomic_load(&seg->header->process_top);

		while (top < (uint32_t)process &&
		       !atomic_compare_exchange_weak(&seg->header->process_top, &top, process)) {
		}
		atomic_store(state, (PEEK(*state) | (PROCESS_SERIAL - 1)) + 1 + PROCESS_ATTACHED);
		atomic_store(&liveness->process, (uint32_t)process);
	}
	fork_unlock();
	return process < 0 ? process : 0;
}

int liveness_keep_from_children(const struct liveness *liveness)
{
	return errno_or(madvise(liveness->mapping, 1, MADV_DONTFORK));
}

void liveness_drop(struct segment *seg, struct liveness *liveness)
{
	uint32_t process = atomic_exchange(&liveness->process, 0);

	if (!process)
		return;
	if (liveness->mapping) {
		munmap(liveness->mapping, 1);
		return;
	}
	fork_lock();
	(void)set_lock(segment_fd(seg), F_SETLK, F_UNLCK, process);
	segment_note_posix_lock(seg, false);
	fork_unlock();
}
