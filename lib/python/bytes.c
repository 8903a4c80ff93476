/* Copying bytes from and to a file. The cached pages of a short range are copied under the GIL. */
#include "native.h"

#include <string.h>

#define HIT (BP_NOWAIT | BP_IF_CACHED)
#define MOST_UNDER_GIL (UINT64_C(128) << 10)
#define MOST_BETWEEN_SIGNALS (UINT64_C(16) << 20)

static size_t least(uint64_t a, uint64_t b)
{
	return (size_t)(a < b ? a : b);
}

/* A long copy is split at the end of a page, since each page is to be atomic. */
static size_t next_piece(size_t length, uint64_t offset)
{
	return least(length, MOST_BETWEEN_SIGNALS - offset % MOST_BETWEEN_SIGNALS);
}

/* Returns how many bytes it could copy from hits. */
static size_t read_cached(const struct resource *file, char *to, size_t length, uint64_t offset)
{
	size_t done = 0;
	bp_page page;

	/* The checksum in a page's last bytes is the library's to compute. */
	if (length > MOST_UNDER_GIL || file->flags & BP_CHECKSUM)
		return 0;
	while (done < length &&
	       bp_get(file->file, (offset + done) / file->page_size, BP_READ | HIT, &page) == 0) {
		size_t start = (offset + done) % file->page_size;
		size_t piece = least(length - done, file->page_size - start);
		bool within = (int64_t)(offset + done + piece) <= bp_size(file->file);

		if (within)
			memcpy(to + done, (char *)page.data + start, piece);
		(void)bp_put(&page);
		if (!within)
			break;
		done += piece;
	}
	return done;
}

int64_t bytes_read(struct resource *file, char *to, size_t length, uint64_t offset)
{
	if (!resource_check(file))
		return RAISED;
	size_t done = read_cached(file, to, length, offset);

	for (int64_t result = 1; done < length && result > 0; done += (size_t)result) {
		struct call call = {.resource = file};

		if (done && PyErr_CheckSignals() < 0)
			return RAISED;
		CALL(call, result,
		     bp_pread(file->file, to + done, next_piece(length - done, offset + done),
			      offset + done));
		if (result < 0)
			return result;
	}
	return (int64_t)done;
}

static bool write_cached(const struct resource *file, const char *from, size_t length,
			 uint64_t offset)
{
	size_t start = offset % file->page_size;
	bp_page page;

	if (length > file->page_size - start || file->flags & (BP_CHECKSUM | BP_DURABLE) ||
	    bp_get(file->file, offset / file->page_size, BP_EDIT | HIT, &page) < 0)
		return false;
	bool written = (int64_t)(offset + length) <= bp_size(file->file) &&
		       edit_without_wait(&page, start, length) == 0;

	if (written)
		memcpy((char *)page.data + start, from, length);
	return bp_put(&page) == 0 && written;
}

bool check_outside_commit(const struct resource *file, const char *what)
{
	struct block *commit;
	int own = resource_check(file) ? commit_find(file->parent, &commit) : -1;

	if (own > 0)
		PyErr_Format(PyExc_RuntimeError, "%s cannot be part of a commit; use write_page()",
			     what);
	return own == 0 && resource_check(file);
}

int64_t bytes_write(struct resource *file, const char *from, size_t length, uint64_t offset)
{
	size_t done = 0;

	if (!check_outside_commit(file, "a write of bytes"))
		return RAISED;
	if (write_cached(file, from, length, offset))
		return (int64_t)length;
	do {
		struct call call = {.resource = file};
		int64_t result;

		/* A short count may mean that a signal has ended a wait. */
		if (done && PyErr_CheckSignals() < 0)
			return RAISED;
		CALL(call, result,
		     bp_pwrite(file->file, from + done, next_piece(length - done, offset + done),
			       offset + done));
		if (result < 0)
			return result;
		done += (size_t)result;
	} while (done < length);
	return (int64_t)length;
}
