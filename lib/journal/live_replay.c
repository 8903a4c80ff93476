/* Replaying a journal that the pool is still writing. */
#include "lib/journal/live_replay.h"

#include "lib/base/error.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/replay.h"
#include "shm/lock/journal_ring.h"

static int choose_members(struct reader *reader, struct catalog *catalog, uint64_t end,
			  const struct replica *replicas, size_t count)
{
	reader->end = end;

	int err = catalog_read(catalog, reader);

	if (err < 0)
		return err;
	if (reader->end != end)
		return fail(-EBADMSG, "%s is damaged in a part that had been synced", reader->path);
	for (uint32_t i = 0; i < catalog->count; i++)
		catalog->members[i].skip = true;
	for (size_t i = 0; i < count; i++) {
		struct member *member = catalog_find(catalog, replicas[i].member);

		if (!member)
			return fail(-ESTALE, "%s has lost track of one of its files", reader->path);
		member->skip = false;
		member->fd = replicas[i].fd;
	}
	return 0;
}

int live_replay(struct session *session, uint32_t journal, uint64_t end,
		const struct replica *replicas, size_t count)
{
	const struct segment *seg = session->thread.seg;
	struct cached_fd *cached_fd;
	struct catalog catalog = {0};
	struct reader reader;
	int fd = journal_fd_get(session, journal, &cached_fd);

	if (fd < 0)
		return fd;
	struct path path = path_of(seg, atomic_load(&journal_at(seg, journal)->file));
	int result = reader_open(&reader, fd, path.text);

	if (result > 0)
		result = fail(-EBADMSG, "%s has lost its header", path.text);
	if (result == 0)
		result = choose_members(&reader, &catalog, end, replicas, count);
	if (result == 0)
		result = journal_replay(PEEK(session->pool), &reader, &catalog);
	catalog_free(&catalog);
	fd_cache_put(cached_fd);
	return result;
}
