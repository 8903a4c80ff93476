/*
 * The shared table of files. table_lock guards the making and freeing of entries.
 * Each of those changes takes effect by one store, so a death leaves nothing half made.
 */
#include "shm/lock/filetable.h"

#include "shm/base/slot.h"
#include "shm/lock/file_users.h"

#include <errno.h>
#include <string.h>
#include <wchar.h>

static bool equal_or_unknown(uint64_t a, uint64_t b)
{
	return a == b || !a || !b;
}

bool identity_equal(const struct file_identity *a, const struct file_identity *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       equal_or_unknown(a->birth_ns, b->birth_ns) &&
	       equal_or_unknown(a->handle_hash, b->handle_hash);
}

uint64_t file_identity(const struct file_entry *entry, struct file_identity *identity)
{
	uint64_t generation;

	do {
		generation = atomic_load(&entry->generation);
		identity->device = atomic_load(&entry->device);
		identity->inode = atomic_load(&entry->inode);
		identity->birth_ns = atomic_load(&entry->birth_ns);
		identity->handle_hash = atomic_load(&entry->handle_hash);
	} while (generation != atomic_load(&entry->generation));
	return generation % 2 ? generation : 0;
}

/* Most paths end within their head. A tail gets its memory when it is first needed. */
static _Atomic char *path_byte(const struct segment *seg, uint32_t file, uint32_t which, size_t at)
{
	size_t path = 2 * (size_t)file + which % 2;

	return at < PATH_HEAD ? &seg->path_heads[path * PATH_HEAD + at]
			      : &seg->path_tails[path * PATH_TAIL + at - PATH_HEAD];
}

static void read_path(const struct segment *seg, uint32_t file, uint32_t which, char *path)
{
	size_t at = 0;

	while (at < PATH_MAX - 1 && (path[at] = atomic_load(path_byte(seg, file, which, at))))
		/* A path that cannot be read whole must not pass for a shorter one. */
		if (++at == PATH_HEAD &&
		    segment_expose((char *)path_byte(seg, file, which, at), PATH_TAIL) < 0) {
			at = 0;
			break;
		}
	path[at] = '\0';
}

void file_path(const struct segment *seg, uint32_t file, char *path)
{
	uint32_t which;

	do {
		which = atomic_load(&seg->files[file].path_index);
		read_path(seg, file, which, path);
	} while (which != atomic_load(&seg->files[file].path_index));
}

void file_spare_path(const struct segment *seg, uint32_t file, char *path)
{
	read_path(seg, file, atomic_load(&seg->files[file].path_index) + 1, path);
}

int file_set_spare_path(struct segment *seg, uint32_t file, const char *path)
{
	uint32_t which = atomic_load(&seg->files[file].path_index) + 1;
	size_t length = strlen(path);

	if (length >= PATH_MAX)
		return -ENAMETOOLONG;
	if (length >= PATH_HEAD) {
		int err = segment_reserve(seg, (char *)path_byte(seg, file, which, PATH_HEAD),
					  PATH_TAIL);

		if (err == 0)
			err = segment_expose((char *)path_byte(seg, file, which, PATH_HEAD),
					     PATH_TAIL);
		if (err < 0)
			return err;
	}
	for (size_t at = 0; at <= length; at++)
		PUBLISH(*path_byte(seg, file, which, at), path[at]);
	return 0;
}

void file_switch_path(struct file_entry *entry)
{
	atomic_fetch_add(&entry->path_index, 1);
}

uint32_t file_bytes_in_page(const struct segment *seg, uint64_t tag)
{
	uint64_t size = file_size(&seg->files[tag_file(tag)]);
	uint64_t start = tag_page(tag) << seg->page_shift;

	if (size <= start)
		return 0;
	return size - start < seg->geometry.page_size ? (uint32_t)(size - start)
						      : seg->geometry.page_size;
}

void file_trim_page(struct segment *seg, uint32_t buffer)
{
	uint32_t bytes = file_bytes_in_page(seg, PEEK(seg->buffers[buffer].tag));

	if (bytes < seg->geometry.page_size)
		memset(buffer_data(seg, buffer) + bytes, 0, seg->geometry.page_size - bytes);
}

void file_changed(struct file_entry *entry, bool data)
{
	uint64_t changes = atomic_fetch_add(&entry->changes, 1) + 1;

	if (data)
		atomic_raise(&entry->last_write, changes);
}

bool file_being_written(const struct segment *seg, uint32_t file)
{
	for (uint32_t id = slot_top(seg); id > 0; id--)
		if (atomic_load(&seg->slots[id].writing) == file)
			return true;
	return false;
}

void file_raise_checked(struct segment *seg, uint32_t file, uint64_t changes)
{
	struct file_entry *entry = &seg->files[file];

	if (changes <= atomic_load(&entry->checked))
		return;
	/* A write under way may have begun before these changes, yet it is not among them. */
	if (file_being_written(seg, file))
		atomic_raise(&entry->last_write, atomic_load(&entry->changes) + 1);
	atomic_raise(&entry->checked, changes);
}

/*
 * Returns the first entry after `after` with that key, or 0. The keys lie close, so this is quick.
 */
static uint32_t next_with_key(const struct segment *seg, uint32_t after, uint32_t key)
{
	const wchar_t *keys = (const wchar_t *)seg->file_keys;
	uint32_t top = file_top(seg);
	const wchar_t *found =
		after < top ? wmemchr(keys + after + 1, (wchar_t)key, top - after) : NULL;

	static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemchr() searches keys");
	return found ? (uint32_t)(found - keys) : 0;
}

uint32_t file_find(const struct segment *seg, const struct file_identity *identity)
{
	for (uint32_t file = 0; (file = next_with_key(seg, file, file_key(identity->inode)));) {
		const struct file_entry *entry = &seg->files[file];
		struct file_identity known;

		if (file_identity(entry, &known) && identity_equal(&known, identity) &&
		    atomic_load(&entry->name) != NAME_DELETED)
			return file;
	}
	return 0;
}

uint32_t file_find_elsewhere(const struct segment *seg, const struct file_identity *identity,
			     uint32_t after)
{
	for (uint32_t file = after; (file = next_with_key(seg, file, file_key(identity->inode)));) {
		struct file_identity known;

		if (file_identity(&seg->files[file], &known) && known.device != identity->device &&
		    known.inode == identity->inode && known.birth_ns == identity->birth_ns &&
		    known.handle_hash == identity->handle_hash &&
		    (known.birth_ns || known.handle_hash))
			return file;
	}
	return 0;
}

uint32_t file_find_by_path(const struct segment *seg, const char *path, uint32_t after)
{
	char known[PATH_MAX];

	for (uint32_t file = after + 1; file <= file_top(seg); file++) {
		file_path(seg, file, known);
		if (file_in_use(&seg->files[file]) && strcmp(known, path) == 0)
			return file;
	}
	return 0;
}

bool file_table_has_room(const struct segment *seg)
{
	return file_top(seg) < seg->geometry.max_files || next_with_key(seg, 0, 0);
}

int file_find_free(struct segment *seg)
{
	uint32_t top = file_top(seg);
	uint32_t file = next_with_key(seg, 0, 0);

	if (file || top == seg->geometry.max_files)
		return (int)file;
	int err = segment_reserve(seg, (char *)path_byte(seg, top + 1, 0, 0), 2 * PATH_HEAD);

	if (err == 0)
		err = segment_reserve(seg, (void *)file_users(seg, top + 1, 0),
				      sizeof(uint64_t) * USE_KINDS *
					      process_set_words(&seg->geometry));
	if (err < 0)
		return err;
	atomic_store(&seg->header->file_top, top + 1);
	return (int)top + 1;
}

int file_enter(struct segment *seg, uint32_t file, const struct file_identity *identity,
	       struct folder_identity folder, const char *path, uint64_t bytes)
{
	struct file_entry *entry = &seg->files[file];
	int err = file_set_spare_path(seg, file, path);

	if (err < 0)
		return err;
	file_switch_path(entry);
	seg->file_keys[file] = file_key(identity->inode);
	entry->device = identity->device;
	entry->inode = identity->inode;
	entry->birth_ns = identity->birth_ns;
	entry->handle_hash = identity->handle_hash;
	entry->size_word = bytes << SIZE_SHIFT;
	entry->page_limit = 0;
	for (uint32_t i = 0; i < PAGE_RESIDUES / 64; i++)
		entry->residues[i] = 0;
	entry->flags = 0;
	entry->journal = 0;
	entry->journal_id = 0;
	entry->name = NAME_LINKED;
	entry->name_intent = 0;
	entry->creation_noted = 0;
	entry->folder_device = folder.device;
	entry->folder_inode = folder.inode;
	entry->disk_size = bytes;
	entry->overreserved = 0;
	entry->growth_limit = 0;
	entry->aliased = 0;
	entry->opener = 0;
	entry->known_mtime_ns = 0;
	entry->known_ctime_ns = 0;
	entry->stored_mtime_ns = 0;
	entry->unrecorded = 0;
	entry->distrusted = 0;
	entry->doubtful = 0;
	entry->suspected_error = 0;
	entry->absent_error = 0;
	entry->vouched = 0;
	entry->write_error = 0;
	entry->recorded_error = 0;
	entry->sync_error = 0;
	entry->marked = false;
	entry->replaying = false;
	entry->known_as_read = false;
	entry->tier_rejects = 0;
	entry->hits = 0;
	entry->misses = 0;
	entry->tier_epoch += 2;
	/* The counts only grow, so a sync that began under the last generation cannot mislead. */
	atomic_raise(&entry->changes, entry->last_write);
	atomic_raise(&entry->synced, entry->changes);
	atomic_raise(&entry->checked, entry->changes);
	atomic_raise(&entry->name_synced, entry->name_changes);
	atomic_fetch_add(&entry->generation, 1);
	return 0;
}

void file_change_identity(struct segment *seg, uint32_t file, const struct file_identity *identity)
{
	struct file_entry *entry = &seg->files[file];

	/* A death or a look in between sees an identity that no file has. */
	entry->inode = 0;
	seg->file_keys[file] = file_key(identity->inode);
	entry->device = identity->device;
	entry->birth_ns = identity->birth_ns;
	entry->handle_hash = identity->handle_hash;
	entry->inode = identity->inode;
}

void file_retire(struct segment *seg, uint32_t file)
{
	struct file_entry *entry = &seg->files[file];

	if (file_in_use(entry)) {
		/* The file is synced or deleted, so no page need wait for it as a log. */
		atomic_raise(&entry->syncs_done, atomic_fetch_add(&entry->syncs_begun, 1) + 1);
		atomic_fetch_add(&entry->generation, 1);
	}
	atomic_store(&seg->file_keys[file], 0);
}
