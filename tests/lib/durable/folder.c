/* The folders of durable files that folder.h declares. */
#include "tests/lib/durable/folder.h"

#include "lib/base/checksum.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bp_file *open_durable(const char *path, uint64_t pages)
{
	char folder[PATH_MAX];

	(void)snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(path, '/') - path), path);
	expect(mkdir(folder, 0755) == 0 || errno == EEXIST);
	make_file(path, pages * PAGE, ORIGINAL);
	return open_file(path, DURABLE);
}

void lose_segment(void)
{
	expect_ok(unlink(segment_path(test_pool_name)));
	expect_ok(bp_detach(test_pool));
	test_pool = NULL;
	use_pool_of(BUFFERS);
}

static void change_two_files(void *unused)
{
	(void)unused;
	bp_file *a = open_durable("db/a", FILE_PAGES);
	bp_file *b = open_durable("db/b", FILE_PAGES);

	change_pages(a, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_sync(a));
	change_pages(b, 0, FILE_PAGES, CHANGED);
	/* The sync of any file of the folder is enough. */
	expect_ok(bp_sync(a));
}

void leave_journal(void)
{
	child_run(change_two_files, NULL);
	lose_segment();
	expect_stored("db/a", 0, FILE_PAGES * PAGE, ORIGINAL);
	expect_stored("db/b", 0, FILE_PAGES * PAGE, ORIGINAL);
}

static char *read_whole(const char *path, size_t *size)
{
	expect(stored_size(path) >= 0);
	*size = (size_t)stored_size(path);

	char *bytes = malloc(*size + 1);

	expect(bytes != NULL);
	read_stored(path, bytes, 0, *size);
	return bytes;
}

void copy_folder(const char *from, const char *to)
{
	DIR *folder = opendir(from);
	char path[PATH_MAX];
	size_t size;

	expect(folder != NULL);
	expect_ok(mkdir(to, 0755));
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		(void)snprintf(path, sizeof(path), "%s/%s", from, entry->d_name);

		char *bytes = read_whole(path, &size);

		(void)snprintf(path, sizeof(path), "%s/%s", to, entry->d_name);
		write_stored(path, bytes, 0, size);
		free(bytes);
	}
	expect_ok(closedir(folder));
}

uint64_t digest_of(const char *path)
{
	struct stat status;
	size_t size;
	char *bytes = read_whole(path, &size);

	expect_ok(stat(path, &status));

	uint64_t digest = checksum_bytes(bytes, size, status.st_ino);

	free(bytes);
	return digest;
}

void expect_recoverable(const char *folder, uint64_t pages, unsigned version)
{
	static unsigned copies;
	char path[32];

	(void)snprintf(path, sizeof(path), "copy%u", ++copies);
	copy_folder(folder, path);
	expect(bp_recover(path, 0) > 0);
	(void)snprintf(path, sizeof(path), "copy%u/a", copies);
	expect_stored(path, 0, pages * PAGE, version);
}
