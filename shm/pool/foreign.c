/* Looking into another pool's segment without mapping it. */
#include "shm/pool/foreign.h"

#include "shm/base/liveness.h"
#include "shm/lock/filetable.h"

#include <errno.h>
#include <unistd.h>

#define KEYS_AT_ONCE 1024

struct foreign {
	int fd;
	struct geometry geometry;
};

static bool read_part(const struct foreign *pool, enum part part, uint64_t offset, void *to,
		      size_t bytes)
{
	return pread(pool->fd, to, bytes,
		     (off_t)(segment_offset(&pool->geometry, part) + offset)) == (ssize_t)bytes;
}

static bool entry_has_open(const struct foreign *pool, uint32_t file,
			   const struct file_identity *identity)
{
	uint32_t words = process_set_words(&pool->geometry);
	uint64_t openers[(MAX_SLOTS + SPARE_PROCESSES) / 64 + 1];
	struct file_entry entry;
	struct file_identity known;

	/* An opener joins the set before it clears `opener`, so the entry is read first. */
	if (!read_part(pool, PART_FILES, file * sizeof(entry), &entry, sizeof(entry)) ||
	    !file_identity(&entry, &known) || !identity_equal(&known, identity) ||
	    !read_part(pool, PART_FILE_USERS,
		       ((uint64_t)file * USE_KINDS + USE_OPEN) * words * sizeof(*openers), openers,
		       words * sizeof(*openers)))
		return false;
	if (entry.opener && liveness_test(pool->fd, entry.opener) > 0)
		return true;
	for (uint32_t process = 1; process < words * 64; process++)
		if (openers[process / 64] >> process % 64 & 1 &&
		    liveness_test(pool->fd, process) > 0)
			return true;
	return false;
}

int foreign_has_open(int fd, const struct file_identity *identity, uint64_t *pool_id)
{
	struct preamble preamble;
	uint32_t keys[KEYS_AT_ONCE];
	uint32_t top;

	if (pread(fd, &preamble, sizeof(preamble), 0) != sizeof(preamble) ||
	    preamble.format != SEGMENT_FORMAT || !geometry_is_valid(&preamble.geometry))
		return -EPROTO;
	struct foreign pool = {fd, preamble.geometry};

	if (!read_part(&pool, PART_HEADER, offsetof(struct header, file_top), &top, sizeof(top)))
		return -EPROTO;
	top = (uint32_t)least(top, pool.geometry.max_files);
	for (uint32_t first = 1; first <= top; first += KEYS_AT_ONCE) {
		uint32_t count = (uint32_t)least(top + 1 - first, KEYS_AT_ONCE);

		if (!read_part(&pool, PART_FILE_KEYS, first * sizeof(*keys), keys,
			       count * sizeof(*keys)))
			return -EPROTO;
		/* A second look finds one who joined an opener just before that died. */
		for (uint32_t i = 0; i < count; i++)
			for (int looks = 0; keys[i] == file_key(identity->inode) && looks < 2;
			     looks++)
				if (entry_has_open(&pool, first + i, identity))
					return 1;
	}
	*pool_id = preamble.pool_id;
	return 0;
}
