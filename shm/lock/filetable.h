/* The shared table of files: identities, paths and lengths. */
#ifndef SHM_LOCK_FILETABLE_H
#define SHM_LOCK_FILETABLE_H

#include "shm/base/liveness.h"

static inline uint32_t file_top(const struct segment *seg)
{
	uint32_t top = atomic_load(&seg->header->file_top);

	return top < seg->geometry.max_files ? top : seg->geometry.max_files;
}

static inline bool file_in_use(const struct file_entry *entry)
{
	return atomic_load(&entry->generation) % 2;
}

static inline uint64_t file_size(const struct file_entry *entry)
{
	return atomic_load(&entry->size_word) >> SIZE_SHIFT;
}

/* Whether the file or its name has changes that no fsync has covered. */
static inline bool file_needs_sync(const struct file_entry *entry)
{
	return atomic_load(&entry->synced) < atomic_load(&entry->changes) ||
	       atomic_load(&entry->name_synced) < atomic_load(&entry->name_changes);
}

/*
 * Returns the byte on which each open of the file holds a liveness lock. An open that depends on
 * the entry's flags locks the next byte too.
 */
static inline uint64_t file_liveness_byte(uint32_t file)
{
	return LIVENESS_FILES + 2 * (uint64_t)file;
}

bool identity_equal(const struct file_identity *a, const struct file_identity *b);
/* Returns the generation that the identity belongs to, or 0 if the entry is free. */
uint64_t file_identity(const struct file_entry *entry, struct file_identity *identity);

/* These copy a path into PATH_MAX bytes. Without table_lock the spare path may be garbled. */
void file_path(const struct segment *seg, uint32_t file, char *path);
void file_spare_path(const struct segment *seg, uint32_t file, char *path);

/* How many bytes of the page lie within the file. */
uint32_t file_bytes_in_page(const struct segment *seg, uint64_t tag);
/* Zeroes what lies past the end of the file, in a buffer whose writer is the caller. */
void file_trim_page(struct segment *seg, uint32_t buffer);
/* Records a change to the file itself, after it was made. */
void file_changed(struct file_entry *entry);
/* Whether any slot, dead ones included, may be writing to the file. */
bool file_being_written(const struct segment *seg, uint32_t file);
/*
 * Returns the file with that identity unless it is deleted, or 0. Without table_lock it is a hint.
 */
uint32_t file_find(const struct segment *seg, const struct file_identity *identity);

/* The functions below need table_lock. */

/* Returns the first file above `after` that has the path, or 0. */
uint32_t file_find_by_path(const struct segment *seg, const char *path, uint32_t after);
/* Returns a free entry, or 0 if the table is full. */
uint32_t file_find_free(struct segment *seg);
int file_set_spare_path(struct segment *seg, uint32_t file, const char *path);
/* Makes the spare path the current one, by one store. */
void file_switch_path(struct file_entry *entry);
/* Fills a free entry. The last store puts it in use, so a death leaves it free. */
int file_enter(struct segment *seg, uint32_t file, const struct file_identity *identity,
	       const char *path, uint64_t bytes);
/* Frees an entry that has no pages left. The caller also holds the entry's own lock. */
void file_retire(struct file_entry *entry);

#endif
