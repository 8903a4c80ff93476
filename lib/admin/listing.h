/* What the listings of a pool have in common. */
#ifndef LIB_ADMIN_LISTING_H
#define LIB_ADMIN_LISTING_H

#include "lib/base/error.h"
#include "shm/base/segment.h"

/* A cache of the paths that a long listing has lately used. It starts as zeros. */
#define KNOWN_FILES 16
struct known_files {
	struct known_file {
		uint64_t id;
		char path[PATH_MAX];
	} files[KNOWN_FILES];
};

/* Returns a number for the entry's file that no other file of the pool ever has. */
uint64_t file_id(const struct segment *seg, uint32_t file);

/* Returns the id and path of a file entry. The result lasts until the next call. */
const struct known_file *known_file(struct known_files *known, const struct segment *seg,
				    uint32_t file);

/* Returns the name to display for the lock at that offset in the segment. */
const char *lock_name(const struct segment *seg, uint32_t offset);

/* The tag of a buffer that has its page's bytes, or 0. */
static inline uint64_t cached_tag(const struct segment *seg, uint32_t id)
{
	uint64_t tag = PEEK(seg->buffers[id].tag);

	return PEEK(seg->buffers[id].word) & WORD_VALID && tag_file(tag) <= seg->geometry.max_files
		       ? tag
		       : 0;
}

static inline int fail_memory(void)
{
	return fail_errno(-ENOMEM, "cannot make the listing");
}

#endif
