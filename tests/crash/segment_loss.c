/* Finds what a trial's files would show after the loss of the segment. */
#include "segment_loss.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY "copy"

static void copy_if_there(const char *name)
{
	char path[64];
	int64_t size = stored_size(name);

	(void)snprintf(path, sizeof(path), COPY "/%s", name);
	expect(unlink(path) == 0 || errno == ENOENT);
	if (size == -ENOENT)
		return;
	int from = open(name, O_RDONLY | O_CLOEXEC);
	int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	expect_eq(sendfile(to, from, NULL, (size_t)size), size);
	expect_ok(close(from));
	expect_ok(close(to));
}

struct snapshot snapshot_of_recovered(void)
{
	expect(mkdir(COPY, 0700) == 0 || errno == EEXIST);
	for (const char *name = FILE_NAMES; *name; name++)
		copy_if_there((const char[]){*name, '\0'});
	copy_if_there(JOURNAL);
	expect(bp_recover(COPY, 0) >= 0);
	expect_ok(chdir(COPY));

	struct snapshot snapshot = snapshot_of_stored();

	expect_ok(chdir(".."));
	return snapshot;
}
