/* Gathering a replay's small writes, so that each block of a file is written once for many. */
#include "lib/journal/patches.h"

#include "lib/os/bytes.h"
#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PATCH_BLOCK 4096
#define MOST_PATCHES (1 << 20)
#define MOST_BYTES (24 << 20)

int patches_init(struct patches *patches)
{
	*patches = (struct patches){.list = malloc(MOST_PATCHES * sizeof(struct patch)),
				    .bytes = malloc(MOST_BYTES)};
	return patches->list && patches->bytes ? 0 : -ENOMEM;
}

void patches_free(struct patches *patches)
{
	free(patches->list);
	free(patches->bytes);
}

bool patches_have_room(const struct patches *patches)
{
	return patches->count + MAX_PAGE_SIZE / PATCH_BLOCK + 1 <= MOST_PATCHES &&
	       patches->used + MAX_PAGE_SIZE <= MOST_BYTES;
}

void patches_add(struct patches *patches, uint32_t file, uint64_t offset, const char *bytes,
		 size_t length)
{
	memcpy(patches->bytes + patches->used, bytes, length);
	for (uint32_t part; length; length -= part, offset += part) {
		part = (uint32_t)least(length, PATCH_BLOCK - offset % PATCH_BLOCK);
		patches->list[patches->count++] = (struct patch){offset, file, patches->used, part};
		patches->used += part;
	}
}

static bool share_block(const struct patch *a, const struct patch *b)
{
	return a->file == b->file && a->offset / PATCH_BLOCK == b->offset / PATCH_BLOCK;
}

static int by_block(const void *a, const void *b)
{
	const struct patch *left = a;
	const struct patch *right = b;

	if (share_block(left, right))
		return (left->at > right->at) - (left->at < right->at);
	if (left->file != right->file)
		return left->file > right->file ? 1 : -1;
	return left->offset > right->offset ? 1 : -1;
}

void patches_sort(struct patches *patches)
{
	qsort(patches->list, patches->count, sizeof(struct patch), by_block);
}

static int write_singly(const struct patches *patches, const struct patch *patch,
			const struct patch *end, int fd)
{
	int err = 0;

	for (; patch < end && err == 0; patch++)
		err = bytes_write(fd, patches->bytes + patch->at, patch->length, patch->offset);
	return err;
}

/* The bytes between the patches are written back as they were. */
static int write_block(const struct patches *patches, const struct patch *first,
		       const struct patch *end, int fd)
{
	char block[PATCH_BLOCK];
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;

	for (const struct patch *patch = first; patch < end; patch++) {
		low = least(low, patch->offset);
		high = high > patch->offset + patch->length ? high : patch->offset + patch->length;
	}
	int err = first->length == high - low ? 0 : bytes_read(fd, block, high - low, low);

	/*
	 * ext4 may refuse to read a new block that it has failed to write, but takes writes to it.
	 */
	if (err == -EIO)
		return write_singly(patches, first, end, fd);
	for (const struct patch *patch = first; patch < end; patch++)
		memcpy(block + (patch->offset - low), patches->bytes + patch->at, patch->length);
	return err < 0 ? err : bytes_write(fd, block, high - low, low);
}

int patches_write(const struct patches *patches, uint32_t *next, int fd)
{
	const struct patch *first = &patches->list[*next];

	while (*next < patches->count && share_block(first, &patches->list[*next]))
		++*next;
	return write_block(patches, first, &patches->list[*next], fd);
}
