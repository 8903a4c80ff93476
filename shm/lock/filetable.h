/* The shared table of files: identities, paths and lengths. */
#ifndef SHM_LOCK_FILETABLE_H
#define SHM_LOCK_FILETABLE_H

#include "shm/base/segment.h"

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

static inline enum size_state file_size_state(const struct file_entry *entry)
{
	return atomic_load(&entry->size_word) & SIZE_STATE;
}

/* Returns the new size word. The caller holds the file's lock. */
static inline uint64_t file_set_size_state(struct file_entry *entry, enum size_state state)
{
	uint64_t word = atomic_load(&entry->size_word);

	while (!atomic_compare_exchange_weak(&entry->size_word, &word,
					     (word & ~(uint64_t)SIZE_STATE) | state)) {
	}
	return (word & ~(uint64_t)SIZE_STATE) | state;
}

/* Raises the size to at least `bytes`, and keeps the state in the size word. */
static inline void file_raise_size(struct file_entry *entry, uint64_t bytes)
{
	uint64_t word = atomic_load(&entry->size_word);

	while (word >> SIZE_SHIFT < bytes &&
	       !atomic_compare_exchange_weak(&entry->size_word, &word,
					     bytes << SIZE_SHIFT | (word & SIZE_STATE))) {
	}
}

/* Whether the file, its length or its name has changes that no fsync has covered. */
static inline bool file_needs_sync(const struct file_entry *entry)
{
	return atomic_load(&entry->synced) < atomic_load(&entry->changes) ||
	       atomic_load(&entry->name_synced) < atomic_load(&entry->name_changes) ||
	       atomic_load(&entry->disk_size) < file_size(entry);
}

/* Whether the kernel's write-back may yet turn out to have failed. */
static inline bool file_has_unchecked_writes(const struct file_entry *entry)
{
	return atomic_load(&entry->last_write) > atomic_load(&entry->checked);
}

/* Whether the file may lack changes that only its journal still has. */
static inline bool file_needs_mend(const struct file_entry *entry)
{
	return (atomic_load(&entry->sync_error) || atomic_load(&entry->replaying)) &&
	       atomic_load(&entry->journal_id) && atomic_load(&entry->name) == NAME_LINKED;
}

/* Returns the device of the file's folder, which on an overlay is not the file's. */
static inline uint64_t folder_device(const struct file_entry *entry)
{
	uint64_t device = atomic_load(&entry->folder_device);

	return device ? device : atomic_load(&entry->device);
}

/* Returns the key of an entry with that inode number, which is never 0. */
static inline uint32_t file_key(uint64_t inode)
{
	return (uint32_t)(inode ^ inode >> 32) | 1U << 31;
}

bool identity_equal(const struct file_identity *a, const struct file_identity *b);
/* Returns the generation that the identity belongs to, or 0 if the entry is free. */
uint64_t file_identity(const struct file_entry *entry, struct file_identity *identity);

/* These copy a path into PATH_MAX bytes. Without name_lock the spare path may be garbled. */
void file_path(const struct segment *seg, uint32_t file, char *path);
void file_spare_path(const struct segment *seg, uint32_t file, char *path);

/* How many bytes of the page lie within the file. */
uint32_t file_bytes_in_page(const struct segment *seg, uint64_t tag);
/* Zeroes what lies past the end of the file, in a buffer whose writer is the caller. */
void file_trim_page(struct segment *seg, uint32_t buffer);
/* Counts a change to the file itself, after it was made. `data` says that it wrote bytes. */
void file_changed(struct file_entry *entry, bool data);
/* Records that the file's changes up to `changes` have met no write-back error. */
void file_raise_checked(struct segment *seg, uint32_t file, uint64_t changes);

/* Whether any slot, dead ones included, may be writing to the file. */
bool file_being_written(const struct segment *seg, uint32_t file);
/*
 * Returns the file with that identity unless it is deleted, or 0. Without table_lock it is a hint.
 */
uint32_t file_find(const struct segment *seg, const struct file_identity *identity);

/* Returns the first file above `after` whose identity differs only in the device, or 0. A hint. */
uint32_t file_find_elsewhere(const struct segment *seg, const struct file_identity *identity,
			     uint32_t after);
/* Returns the first file above `after` that has the path, or 0. It is a hint. */
uint32_t file_find_by_path(const struct segment *seg, const char *path, uint32_t after);
bool file_table_has_room(const struct segment *seg);

/* These two need the entry's name_lock. The second makes the spare path current, by one store. */
int file_set_spare_path(struct segment *seg, uint32_t file, const char *path);
void file_switch_path(struct file_entry *entry);

/* The functions below need table_lock. */

/* Returns a free entry, 0 if there is none, or why there is no memory for one. */
int file_find_free(struct segment *seg);
/* Fills a free entry. The last store puts it in use, so a death leaves it free. */
int file_enter(struct segment *seg, uint32_t file, const struct file_identity *identity,
	       struct folder_identity folder, const char *path, uint64_t bytes);
/* Gives the entry of a file without dirty pages the new identity that the file has taken. */
void file_change_identity(struct segment *seg, uint32_t file, const struct file_identity *identity);

/*
 * Frees an entry that has no pages left, or that a death left with a key though not in use. For one
 * in use, the caller also holds its name_lock and its lock.
 */
void file_retire(struct segment *seg, uint32_t file);

/* Records that the page is about to be tagged, so that whoever drops a range looks for it. */
static inline void file_note_page(struct file_entry *entry, uint64_t page)
{
	_Atomic uint64_t *word = &entry->residues[page % PAGE_RESIDUES / 64];

	if (!(atomic_load(word) >> page % 64 & 1))
		atomic_fetch_or(word, UINT64_C(1) << page % 64);
	atomic_raise(&entry->page_limit, page + 1);
}

#endif
