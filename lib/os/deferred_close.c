#include "lib/os/deferred_close.h"

#include "lib/base/process.h"
#include "lib/os/inode.h"
#include "shm/base/fd.h"
#include "shm/lock/filetable.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

struct place {
	struct parked parked;
	bool needed;
	struct place *next;
};

static struct place *places; /* Guarded by process_lock(). */

/* Marks those of the file that `fd` leads to as needed, unless it is parked itself. */
static void note_descriptor(int fd)
{
	struct inode_state state;

	for (const struct place *place = places; place; place = place->next)
		if (place->parked.fd == fd && tagged_is_ours(fd, place->parked.tag))
			return;
	int err = inode_stat_cached(fd, &state);

	if (err == -EBADF)
		return;
	/* One that cannot be examined may lead to any of them. */
	for (struct place *place = places; place; place = place->next)
		if (err < 0 || (identity_equal(&place->parked.identity, &state.identity) &&
				!(fcntl(fd, F_GETFL) & O_PATH)))
			place->needed = true;
}

static struct parked vacate(struct place **link)
{
	struct place *place = *link;
	struct parked parked = place->parked;

	*link = place->next;
	free(place);
	return parked;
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
			note_descriptor((int)strtol(item->d_name, NULL, 10));

	bool saw_all = errno == 0;

	closedir(folder);
	for (struct place **link = &places; saw_all && *link;) {
		if ((*link)->needed) {
			link = &(*link)->next;
		} else {
			struct parked parked = vacate(link);

			tagged_close(parked.fd, parked.tag);
		}
	}
}

void parking_close(const struct parked *descriptor)
{
	struct place *place = malloc(sizeof(*place));

	/* A leaked descriptor is the lesser harm. */
	if (!place)
		return;
	*place = (struct place){.parked = *descriptor, .next = places};
	places = place;
	close_needless();
}

static bool matches(const struct parked *parked, const struct parked *wanted)
{
	return parked->pool_id == wanted->pool_id && parked->access == wanted->access &&
	       identity_equal(&parked->identity, &wanted->identity) &&
	       tagged_is_ours(parked->fd, parked->tag);
}

bool parking_take(struct parked *wanted)
{
	struct place **link = &places;

	process_lock();
	while (*link && !matches(&(*link)->parked, wanted))
		link = &(*link)->next;

	bool found = *link != NULL;

	if (found)
		*wanted = vacate(link);
	process_unlock();
	return found;
}
