/* Gathering a replay's small writes, so that each block of a file is written once for many. */
#ifndef LIB_JOURNAL_PATCHES_H
#define LIB_JOURNAL_PATCHES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct patch {
	uint64_t offset;
	uint32_t file;
	uint32_t at; /* Where its bytes are kept, which also gives the patches' order. */
	uint32_t length;
};

struct patches {
	struct patch *list;
	char *bytes;
	uint32_t count;
	uint32_t used;
};

/* Errors are negative errnos without a message. */
int patches_init(struct patches *patches);
void patches_free(struct patches *patches);
/* Whether a write of any op's length can be added. */
bool patches_have_room(const struct patches *patches);
void patches_add(struct patches *patches, uint32_t file, uint64_t offset, const char *bytes,
		 size_t length);
/* Orders the patches by file and block. */
void patches_sort(struct patches *patches);
/* Writes the sorted patches of one block, from *next on, and moves that past them. */
int patches_write(const struct patches *patches, uint32_t *next, int fd);

#endif
