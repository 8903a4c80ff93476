/*
 * Deferring the close of an fd that would drop the program's POSIX locks. One list serves the whole
 * process, and process_lock() guards it.
 */
#include "lib/os/deferred_close.h"

#include "lib/base/process.h"
#include "lib/os/inode.h"
#include "shm/base/fd.h"
#include "shm/lock/filetable.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct deferred_node {
	struct deferred_fd deferred_fd;
	bool needed;
	struct deferred_node *next;
};

static struct deferred_node *deferred_fds; /* Guarded by process_lock(). */

/* Sets `needed` on each deferred fd of the same file as `fd`, unless `fd` is itself deferred. */
static void keep_those_needed_by(int fd)
{
	struct inode_state state;

	for (const struct deferred_node *node = deferred_fds; node; node = node->next)
		if (node->deferred_fd.fd == fd && fd_has_cookie(fd, node->deferred_fd.cookie))
			return;
	int err = inode_stat_cached(fd, &state);

	if (err == -EBADF)
		return;
	/* An fd that cannot be examined may lead to any file, so it keeps them all open. */
	for (struct deferred_node *node = deferred_fds; node; node = node->next)
		if (err < 0 || (identity_equal(&node->deferred_fd.identity, &state.identity) &&
				!(fcntl(fd, F_GETFL) & O_PATH)))
			node->needed = true;
}

static struct deferred_fd unlist(struct deferred_node **link)
{
	struct deferred_node *node = *link;
	struct deferred_fd deferred_fd = node->deferred_fd;

	*link = node->next;
	free(node);
	return deferred_fd;
}

/* Closes each deferred fd unless /proc shows another fd that may carry a lock on its file. */
static void close_unneeded(void)
{
	DIR *folder = deferred_fds ? fd_opendir("/proc/thread-self/fd") : NULL;

	if (!folder)
		return;
	for (struct deferred_node *node = deferred_fds; node; node = node->next)
		node->needed = false;
	for (const struct dirent *item; (errno = 0, item = readdir(folder));)
		if (item->d_name[0] != '.')
			keep_those_needed_by((int)strtol(item->d_name, NULL, 10));

	bool saw_all = errno == 0;

	closedir(folder);
	for (struct deferred_node **link = &deferred_fds; saw_all && *link;) {
		if ((*link)->needed) {
			link = &(*link)->next;
		} else {
			struct deferred_fd deferred_fd = unlist(link);

			fd_close_own(deferred_fd.fd, deferred_fd.cookie);
		}
	}
}

void deferred_close(const struct deferred_fd *deferred_fd, bool locks_likely)
{
	if (!locks_likely && fd_test_lock(deferred_fd->fd, 0, 0) <= 0) {
		close(deferred_fd->fd);
		return;
	}
	struct deferred_node *node = malloc(sizeof(*node));

	/* Without memory we leak the fd, which does less harm than dropping the program's locks. */
	if (!node)
		return;
	process_lock();
	*node = (struct deferred_node){.deferred_fd = *deferred_fd, .next = deferred_fds};
	deferred_fds = node;
	process_unlock();
	deferred_sweep();
}

void deferred_sweep(void)
{
	process_lock();
	close_unneeded();
	process_unlock();
}

static bool matches(const struct deferred_fd *deferred_fd, const struct deferred_fd *wanted)
{
	return deferred_fd->pool_id == wanted->pool_id && deferred_fd->access == wanted->access &&
	       identity_equal(&deferred_fd->identity, &wanted->identity) &&
	       fd_has_cookie(deferred_fd->fd, deferred_fd->cookie);
}

bool deferred_take(struct deferred_fd *wanted)
{
	struct deferred_node **link = &deferred_fds;

	process_lock();
	while (*link && !matches(&(*link)->deferred_fd, wanted))
		link = &(*link)->next;

	bool found = *link != NULL;

	if (found)
		*wanted = unlist(link);
	process_unlock();
	return found;
}

void deferred_close_fd(int fd)
{
	struct deferred_fd deferred_fd = {.fd = fd};
	struct inode_state state;

	if (inode_stat_cached(fd, &state) < 0 || !S_ISREG(state.mode) ||
	    fd_set_cookie(fd, &deferred_fd.cookie) < 0) {
		close(fd);
		return;
	}
	deferred_fd.identity = state.identity;
	deferred_close(&deferred_fd, false);
}
