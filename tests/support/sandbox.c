/* Seccomp filters and private namespaces, which restrict one test and its children. */
#include "tests/support/sandbox.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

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
