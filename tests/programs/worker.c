/*
 * A worker for the tests of the programs: worker ROLE FILE. It fills FILE's first pages with 'x',
 * prints "ready", and plays its role until it is killed. It never closes the file.
 *
 *   dirty     nothing more
 *   hold      holds page 0 to write
 *   churn     fills each page with one byte after another
 *   chatter   has changed a setting 2,000 times
 *   bad-sync  has met a failed fsync
 *   bad-log   has a durable file, whose journal has met one
 *   bad-data  has a durable file, which has met one itself
 */
#include <bufpool-admin.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGES = 4
};

static bool syncs_fail;

/* These two take the place of libc's for the library too. */
int fdatasync(int fd) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	if (!syncs_fail)
		return (int)syscall(SYS_fsync, fd);
	errno = EIO;
	return -1;
}

int fsync(int fd) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	return fdatasync(fd);
}

static void must(bool done)
{
	if (!done) {
		fprintf(stderr, "worker: %s\n", bp_errmsg());
		exit(EXIT_FAILURE);
	}
}

static void fill(bp_file *file, size_t page_size, unsigned char byte)
{
	for (uint64_t number = 0; number < PAGES; number++) {
		bp_page page;

		must(bp_get(file, number, BP_WRITE, &page) == 0);
		memset(page.data, byte, page_size);
		must(bp_put(&page) == 0);
	}
}

int main(int argc, char **argv)
{
	bp_pool *pool;
	bp_file *file;
	bp_page page;

	if (argc != 3)
		return 2;

	bool durable = strcmp(argv[1], "bad-log") == 0 || strcmp(argv[1], "bad-data") == 0;

	must(bp_attach(NULL, &pool) == 0);
	must(bp_open(pool, argv[2], BP_RDWR | BP_CREATE | (durable ? BP_DURABLE : 0), &file) == 0);
	must(bp_extend(file, PAGES * bp_page_size(pool)) == 0);
	fill(file, bp_page_size(pool), 'x');
	if (strcmp(argv[1], "hold") == 0)
		must(bp_get(file, 0, BP_WRITE, &page) == 0);
	if (strcmp(argv[1], "bad-data") == 0) {
		must(bp_sync(file) == 0);
		syncs_fail = true;
		must(bp_checkpoint(pool) == -EIO);
	}
	if (strcmp(argv[1], "bad-sync") == 0 || strcmp(argv[1], "bad-log") == 0) {
		syncs_fail = true;
		must(bp_sync(file) == -EIO);
	}
	for (uint64_t i = 0; i < 2000 && strcmp(argv[1], "chatter") == 0; i++)
		must(bp_set(pool, "bgwriter_max_pages", i) == 0);
	puts("ready");
	fflush(stdout);
	for (unsigned round = 0; strcmp(argv[1], "churn") == 0; round++)
		fill(file, bp_page_size(pool), 'a' + round % 26);
	for (;;)
		pause();
}
