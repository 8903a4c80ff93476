/* What the listings of a pool have in common. */
#include "lib/admin/listing.h"

#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"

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

const char *lock_name(const struct segment *seg, uint32_t offset)
{
	size_t files = file_table_offset(seg);

	if (offset == offsetof(struct header, resize_lock) ||
	    offset == offsetof(struct header, tier.lock))
		return "resize";
	if (offset == offsetof(struct header, table_lock) ||
	    offset - offsetof(struct header, name_locks) < sizeof(seg->header->name_locks))
		return "file table";
	if (offset == offsetof(struct header, syncfs_lock))
		return "sync";
	if (offset - offsetof(struct header, journals) < sizeof(seg->header->journals))
		return "journal";
	if (offset < files)
		return "spinlock";
	switch ((offset - files) % sizeof(struct file_entry)) {
	case offsetof(struct file_entry, lock):
	case offsetof(struct file_entry, name_lock):
	case offsetof(struct file_entry, length_lock):
		return "file";
	case offsetof(struct file_entry, dirty_lock):
		return "spinlock";
	default:
		return "sync";
	}
}
