/* Changes a trial's files behind the pool's back. */
#include "outsider.h"

#include "snapshot.h"
#include "trial.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define BACKUP_AGE_SECONDS 3600

static void meddle_with(const char *path, enum meddling meddling)
{
	const char other[] = {path[0], '2', '\0'};

	if (meddling == MEDDLE_CHMOD) {
		expect_ok(chmod(path, 0600));
	} else if (meddling == MEDDLE_LINK) {
		expect(unlink(other) == 0 || errno == ENOENT);
		expect_ok(link(path, other));
		/* A file with two names cannot be opened as durable. */
		if (trial_is_durable())
			expect_ok(unlink(other));
	} else if (meddling == MEDDLE_RENAME) {
		expect_ok(rename(path, other));
		expect_ok(rename(other, path));
	} else if (meddling == MEDDLE_TOUCH) {
		touch_file(path);
		survivor_allow_doubt();
	}
}

void outsider_meddle(enum meddling meddling)
{
	for (const char *name = FILE_NAMES; *name; name++) {
		const char path[] = {*name, '\0'};

		if (stored_size(path) >= 0)
			meddle_with(path, meddling);
	}
}

void outsider_restore(unsigned version)
{
	for (const char *name = FILE_NAMES; *name; name++) {
		const char path[] = {*name, '\0'};
		struct stat status;

		if (stat(path, &status) < 0)
			continue;
		make_file(path, (uint64_t)status.st_size, version);
		status.st_mtim.tv_sec -= BACKUP_AGE_SECONDS;
		expect_ok(utimensat(AT_FDCWD, path,
				    (struct timespec[]){status.st_atim, status.st_mtim}, 0));
	}
}
