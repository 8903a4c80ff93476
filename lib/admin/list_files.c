/* Listing a pool's files. A listing occupies no slot and takes no lock. */
#include "lib/admin/listing.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"

#include <stdlib.h>

/* A journal's own file has no pages, and so no size in its entry. */
static uint64_t listed_size(const struct segment *seg, uint32_t file)
{
	uint32_t journal = PEEK(seg->files[file].journal);

	return journal && journal <= MAX_JOURNALS && PEEK(journal_at(seg, journal)->file) == file
		       ? journal_disk_bytes(journal_at(seg, journal))
		       : file_size(&seg->files[file]);
}

int bp_files(bp_pool *pool, int (*visit)(const struct bp_file_info *file, void *arg), void *arg)
{
	NO_CANCEL();
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;
	uint32_t *cached = calloc(seg->geometry.max_files + 1, sizeof(*cached));

	if (!cached)
		return fail_memory();
	for (uint32_t id = buffer_top(seg); id > 0; id--)
		cached[tag_file(cached_tag(seg, id))]++;
	for (uint32_t file = 1; file <= file_top(seg) && result == 0; file++) {
		const struct file_entry *entry = &seg->files[file];

		if (!file_in_use(entry))
			continue;
		struct path path = path_of(seg, file);
		struct bp_file_info info = {
			.path = path.text,
			.size_bytes = listed_size(seg, file),
			.cached = cached[file],
			.dirty = PEEK(entry->dirty_count),
			.hits = PEEK(entry->hits),
			.misses = PEEK(entry->misses),
			.id = file_id(seg, file),
			.flags = PEEK(entry->flags),
			.open = file_is_open(seg, file) > 0,
			.unlinked = PEEK(entry->name) != NAME_LINKED,
			.write_error = PEEK(entry->write_error),
			.sync_error = PEEK(entry->sync_error),
			.doubtful = PEEK(entry->doubtful) &&
				    (PEEK(entry->dirty_count) || PEEK(entry->journal_id)),
		};

		if (PEEK(entry->name) != NAME_DELETED || info.open || info.sync_error)
			result = visit(&info, arg);
	}
	free(cached);
	return result;
}
