#include "tests/support/fault.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct faults *faults(void)
{
	static struct faults *shared;

	if (shared == NULL)
		shared = shared_memory(sizeof(*shared));
	return shared;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int fsync(int fd)
{
	(void)fd;
	faults()->fsyncs++;
	if (faults()->failing_fsyncs == 0)
		return 0;
	faults()->failing_fsyncs--;
	errno = EIO;
	return -1;
}

int fdatasync(int fd)
{
	return fsync(fd);
}

int syncfs(int fd)
{
	return fsync(fd);
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	struct iovec part = parts[0];
	unsigned longest = faults()->longest_write;
	unsigned call = faults()->writes++;

	if (longest == 0)
		return pwritev2(fd, parts, count, offset, 0);
	if (call % 2 == 0) {
		errno = EINTR;
		return -1;
	}
	if (part.iov_len > longest)
		part.iov_len = longest;
	ssize_t written = pwritev2(fd, &part, 1, offset, 0);

	if (atomic_exchange(&faults()->pause_in_write, false))
		child_pause();
	return written;
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset)
{
	return pwritev(fd, &(struct iovec){(void *)data, length}, 1, offset);
}

int linkat(int from_fd, const char *from, int to_fd, const char *to, int flags)
{
	if (faults()->pause_at_link)
		child_pause();
	return (int)syscall(SYS_linkat, from_fd, from, to_fd, to, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

bool refuse_call(long number, unsigned argument, uint32_t bits, int error)
{
	uint32_t low_half = offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t) +
			    (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0);
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, low_half),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){COUNT_OF(code), code}) == 0)
		return true;
	report_skip("no seccomp filters");
	return false;
}

static bool write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && dprintf(fd, "%s", text) > 0;

	if (fd >= 0)
		expect_ok(close(fd));
	return written;
}

bool enter_namespace(int flag)
{
	char users[32];
	char groups[32];

	(void)snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
	(void)snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
	if (unshare(flag) == 0 ||
	    (unshare(CLONE_NEWUSER | flag) == 0 && write_setting("/proc/self/setgroups", "deny") &&
	     write_setting("/proc/self/uid_map", users) &&
	     write_setting("/proc/self/gid_map", groups)))
		return true;
	report_skip("no right to make a namespace");
	return false;
}

bool mount_private(const char *folder, const char *options)
{
	if (!enter_namespace(CLONE_NEWNS))
		return false;
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	    mount("tmpfs", folder, "tmpfs", 0, options) == 0)
		return true;
	report_skip("no right to mount");
	return false;
}

struct changes {
	const char *path;
	uint64_t pages;
};

static void make_changes(void *arg)
{
	const struct changes *changes = arg;

	change_pages(open_file(changes->path, BP_RDWR), 0, changes->pages, CHANGED);
}

void leave_changes(const char *path, uint64_t pages)
{
	child_run(make_changes, &(struct changes){path, pages});
}

int try_page(bp_file *file, uint64_t number, unsigned mode)
{
	bp_page page;
	int result = bp_get(file, number, mode | BP_NOWAIT, &page);

	return result < 0 ? result : bp_put(&page);
}
