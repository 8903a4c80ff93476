/* Test files in which every page begins with its own number, so that a wrong page is noticed. */
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define FILL_PAGES 16

void page_set_number(void *data, uint64_t number)
{
	memcpy(data, &number, sizeof(number));
}

int page_verify(const void *data, uint64_t number)
{
	uint64_t found;

	memcpy(&found, data, sizeof(found));
	if (found == number)
		return stop_signal != 0;
	return cli_error("page %" PRIu64 " has the contents of page %" PRIu64, number, found);
}

int page_visit(bp_file *file, uint64_t number)
{
	bp_page page;

	if (bp_get(file, number, BP_READ, &page) < 0)
		return pool_error();

	int failed = page_verify(page.data, number);

	bp_put(&page);
	return failed;
}

int pages_visit(bp_file *file, uint64_t pages, uint64_t gets, uint64_t *random)
{
	for (; gets > 0; gets--)
		if (page_visit(file, random_below(random, pages)))
			return 1;
	return 0;
}

int page_change(bp_page *page)
{
	if (bp_edit(page, sizeof(uint64_t), sizeof(uint64_t)) < 0)
		return pool_error();
	((uint64_t *)page->data)[1]++;
	return page_verify(page->data, page->number);
}

/* Returns 0 or an errno. */
static int write_numbered(int fd, uint64_t pages)
{
	static char piece[FILL_PAGES * PAGE_BYTES];

	for (uint64_t first = 0; first < pages && !stop_signal; first += FILL_PAGES) {
		size_t bytes =
			(pages - first < FILL_PAGES ? pages - first : FILL_PAGES) * PAGE_BYTES;

		for (uint64_t i = 0; i < FILL_PAGES; i++)
			page_set_number(piece + i * PAGE_BYTES, first + i);
		for (size_t done = 0; done < bytes;) {
			ssize_t written = write(fd, piece + done, bytes - done);

			if (written < 0)
				return errno;
			done += (size_t)written;
		}
	}
	/* The pages are synced now, or the kernel would write them during a measurement. */
	return !stop_signal && fdatasync(fd) < 0 ? errno : 0;
}

int numbered_file_create(const char *dir, const char *name, uint64_t pages)
{
	char path[PATH_MAX];

	if (path_join(path, dir, name))
		return 1;

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? errno : write_numbered(fd, pages);

	if (fd >= 0)
		close(fd);
	if (stop_signal)
		return 1;
	return err && err != EEXIST ? cli_error("cannot write %s: %s", path, strerror(err)) : 0;
}
