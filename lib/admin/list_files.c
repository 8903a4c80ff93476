/* Listing a pool's files. A listing occupies no slot and takes no lock. */
#include "lib/admin/list_files.h"

#include "lib/base/handle.h"
#include "shm/lock/filetable.h"

#include <stdlib.h>

/*
 * Returns the file's public id. The id does not change when the entry is retired, only when it is
 * reused, so trace events that are still queued get the right one.
 */
static uint64_t file_id(const struct segment *seg, uint32_t file)
{
	return (PEEK(seg->files[file].generation) - 1) / 2 * seg->geometry.max_files + file;
}

const struct known_file *known_file(struct known_files *known, const struct segment *seg,
				    uint32_t file)
{
	struct known_file *found = &known->files[file % KNOWN_FILES];
	uint64_t id = file_id(seg, file);

	if (found->id != id) {
		found->id = id;
		file_path(seg, file, found->path);
	}
	return found;
}

int bp_files(bp_pool *pool, int (*visit)(const struct bp_file_info *file, void *arg), void *arg)
{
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
			.size_bytes = file_size(entry),
			.cached = cached[file],
			.dirty = PEEK(entry->dirty_count),
			.hits = PEEK(entry->hits),
			.misses = PEEK(entry->misses),
			.id = file_id(seg, file),
			.flags = PEEK(entry->flags),
			.open = liveness_test(seg, file_liveness_byte(file)) > 0,
			.unlinked = PEEK(entry->name) != NAME_LINKED,
			.write_error = PEEK(entry->write_error),
			.sync_error = PEEK(entry->sync_error),
		};

		if (PEEK(entry->name) != NAME_DELETED || info.open || info.sync_error)
			result = visit(&info, arg);
	}
	free(cached);
	return result;
}
