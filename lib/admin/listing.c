/* What the listings of files, buffers and traced gets have in common. */
#include "lib/admin/listing.h"

#include "shm/lock/filetable.h"

/*
 * Returns the file's public id. The id does not change when the entry is retired, only when it is
 * reused, so trace events that are still queued get the right one.
 */
uint64_t file_id(const struct segment *seg, uint32_t file)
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
