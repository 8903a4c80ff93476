/* Dividing a range of bytes into the parts that lie in one page each. */
#ifndef LIB_PAGE_PIECE_H
#define LIB_PAGE_PIECE_H

#include "lib/base/error.h"
#include "lib/base/handle.h"

/* The part of a range that lies in one page. */
struct piece {
	uint64_t page;
	size_t start;
	size_t length;
};

static inline struct piece first_piece(const struct segment *seg, uint64_t offset, size_t length)
{
	struct piece piece = {offset >> seg->page_shift, offset % seg->geometry.page_size, length};

	if (length > seg->geometry.page_size - piece.start)
		piece.length = seg->geometry.page_size - piece.start;
	return piece;
}

static inline int check_range(const bp_file *file, const void *buf, size_t length)
{
	if (!file || (!buf && length))
		return fail(-EINVAL, "the file or the buffer is NULL");
	return length > SSIZE_MAX ? fail(-EINVAL, "a length of %zu is too large", length) : 0;
}

#endif
