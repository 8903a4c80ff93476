#include "lib/os/deferred_close.h"

#include "lib/base/process.h"
#include "lib/os/inode.h"
#include "shm/base/fd.h"
#include "shm/lock/filetable.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

struct place {
	struct deferred_fd deferred_fd;
	bool needed;
	struct place *next;
};

static struct place *places; /* Guarded by process_lock(). */

/* Marks those of the file that `fd` leads to as needed, unless it is parked itself. */
static void note_fd(int fd)
{
	struct inode_state state;

	for (const struct place *place = places; place; place = place->next)
		if (place->deferred_fd.fd == fd && fd_has_cookie(fd, place->deferred_fd.cookie))
			return;
	int err = inode_stat_cached(fd, &state);

	if (err == -EBADF)
		return;
	/* One that cannot be examined may lead to any of them. */
	for (struct place *place = places; place; place = place->next)
		if (err < 0 || (identity_equal(&place->deferred_fd.identity, &state.identity) &&
				!(fcntl(fd, F_GETFL) & O_PATH)))
			place->needed = true;
}

static struct deferred_fd unlist(struct place **link)
{
	struct place *place = *link;
	struct deferred_fd deferred_fd = place->deferred_fd;

	*link = place->next;
	free(place);
	return deferred_fd;
}

static void close_needless(void)
{
	DIR *folder = places ? opendir("/proc/thread-self/fd") : NULL;

	if (!folder)
		return;
	for (struct place *place = places; place; place = place->next)
		place->needed = false;
	for (const struct dirent *item; (errno = 0, item = readdir(folder));)
		if (item->d_name[0] != '.')
			note_fd((int)strtol(item->d_name, NULL, 10));

	bool saw_all = errno == 0;

	closedir(folder);
	for (struct place **link = &places; saw_all && *link;) {
		if ((*link)->needed) {
			link = &(*link)->next;
		} else {
			struct deferred_fd deferred_fd = unlist(link);

			fd_close_own(deferred_fd.fd, deferred_fd.cookie);
		}
	}
}

void deferred_close(const struct deferred_fd *cached_fd)
{
	struct place *place = malloc(sizeof(*place));

	/* A leaked descriptor is the lesser harm. */
	if (!place)
		return;
	*place = (struct place){.deferred_fd = *cached_fd, .next = places};
	places = place;
	close_needless();
}

static bool matches(const struct deferred_fd *deferred_fd, const struct deferred_fd *wanted)
{
	return deferred_fd->pool_id == wanted->pool_id && deferred_fd->access == wanted->access &&
	       identity_equal(&deferred_fd->identity, &wanted->identity) &&
	       fd_has_cookie(deferred_fd->fd, deferred_fd->cookie);
}

bool deferred_take(struct deferred_fd *wanted)
{
	struct place **link = &places;

	process_lock();
	while (*link && !matches(&(*link)->deferred_fd, wanted))
		link = &(*link)->next;

	bool found = *link != NULL;

	if (found)
		*wanted = unlist(link);
	process_unlock();
	return found;
}
