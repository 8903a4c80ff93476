/*
 * Recovering the files of a journal that no pool is writing any more.
 *
 * A recovery holds an exclusive OFD lock on the journal's file; a pool that uses the journal holds
 * a shared one.
 *
 * No file is touched before all of the journal and all of its members have been checked. The
 * journal goes last, so after a death or a power cut the next recovery starts again.
 */
#include "lib/journal/recovery.h"

#include "lib/base/error.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/replay.h"
#include "lib/os/bytes.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define CURE "put it back, or run `bufctl recover --force` on the folder to go on without it"

struct job {
	struct recovery *recovery;
	bp_pool *pool;
	struct reader reader;
	struct catalog catalog;
	struct stat own;
	bool is_original; /* In a copy of the folder, every file has a new identity. */
	bool damaged;
	bool flawed; /* The journal is damaged, or a member was passed over. */
};

static bool is_same_file(struct file_identity found, const struct file_identity *recorded)
{
	/* A device's number may differ after a restart. */
	found.device = 0;
	return identity_equal(&found, recorded);
}

static int look_beside(const struct job *job, const char *name, char *path,
		       struct inode_state *state)
{
	int err = path_beside(job->recovery->path, name, path);

	return err < 0 ? err : inode_look(job->pool, path, O_NOFOLLOW, state);
}

/*
 * Only the last change of name can lack a recorded outcome. It took place if the old name is gone.
 */
static int settle_move(struct job *job)
{
	char path[PATH_MAX];
	struct inode_state state;

	if (!*job->catalog.from)
		return 0;
	int fd = look_beside(job, job->catalog.from, path, &state);

	if (fd >= 0)
		close(fd);
	else if (fd != -ENOENT)
		return fail_errno(fd, "cannot look for %s", path);
	catalog_settle(&job->catalog, fd < 0);
	return 0;
}

/* A journal must not write where its owner could not. */
static bool may_write(const struct job *job, const struct stat *file)
{
	return job->own.st_uid == 0 || job->own.st_uid == geteuid() ||
	       job->own.st_uid == file->st_uid || file->st_mode & S_IWOTH ||
	       (file->st_mode & S_IWGRP && file->st_gid == job->own.st_gid);
}

/*
 * The recorded time was stored, so no power cut takes the file's back beyond it. A write after a
 * step of the clock may, but gives both times one value, unlike a program such as `cp -p`.
 */
static bool was_restored(const struct inode_state *state, const struct member *member)
{
	return state->mtime_ns < member->mtime_ns && state->ctime_ns > member->mtime_ns;
}

static int check_member(const struct job *job, const struct member *member)
{
	char path[PATH_MAX];
	struct inode_state state;
	struct stat st;
	int fd = look_beside(job, member->name, path, &state);
	int err = fd < 0 ? fd : errno_or(fstat(fd, &st));

	if (fd >= 0)
		close(fd);
	if (err == -ENOENT)
		return fail(-ESTALE, "%s has changes for %s, which is missing; " CURE,
			    job->recovery->path, path);
	if (err < 0)
		return fail_errno(err, "cannot look for %s", path);
	if (!S_ISREG(state.mode) ||
	    (job->is_original && !is_same_file(state.identity, &member->identity)))
		return fail(-ESTALE,
			    "%s has changes for %s, which another file has replaced; " CURE,
			    job->recovery->path, path);
	if (job->is_original && was_restored(&state, member))
		return fail(-ESTALE,
			    "%s has changes for %s, which an older copy has replaced in place; if "
			    "only its time was set back, touch it; otherwise " CURE,
			    job->recovery->path, path);
	/* Damage may hide a cut. */
	if (!job->damaged && state.size < member->shortest)
		return fail(
			-ESTALE,
			"%s has changes for %s, which another program has cut or replaced; " CURE,
			job->recovery->path, path);
	if (!may_write(job, &st))
		return fail(-EPERM, "refusing %s: it belongs to user %u, who may not write %s",
			    job->recovery->path, job->own.st_uid, path);
	return 0;
}

/* Returns 1 if a forced recovery goes on in spite of the error. */
static int forgive(struct job *job, int err)
{
	if (!job->recovery->force || (err != -EBADMSG && err != -ESTALE && err != -EIO))
		return err;
	job->flawed = true;
	return 1;
}

/* Returns 0, 1 if the journal has no header to go by, or an error. */
static int read_catalog(struct job *job, int fd)
{
	struct inode_state state;
	int result = inode_identify(fd, &state);

	if (result < 0)
		return fail_errno(result, "cannot examine %s", job->recovery->path);
	result = reader_open(&job->reader, fd, job->recovery->path);
	if (result != 0)
		return forgive(job, result);
	job->is_original = is_same_file(state.identity, &job->reader.header.identity);
	result = catalog_read(&job->catalog, &job->reader);
	if (result == 0)
		result = reader_check_end(&job->reader);
	job->damaged = result < 0;
	return forgive(job, result) < 0 ? result : settle_move(job);
}

static int sync_folder(const struct job *job, int fd)
{
	int folder = folder_open(job->pool, job->recovery->path, O_RDONLY);
	int err = folder < 0 ? errno_or(syncfs(fd)) : bytes_sync_folder(folder);

	if (folder >= 0)
		close(folder);
	return err;
}

static int replay(struct job *job, int fd)
{
	for (uint32_t i = 0; i < job->catalog.count; i++) {
		int result = forgive(job, check_member(job, &job->catalog.members[i]));

		if (result < 0)
			return result;
		job->catalog.members[i].skip = result;
		job->recovery->recovered += !result;
	}
	/* If only the segment was lost, what we have read may not be on stable storage yet. */
	int err = bytes_sync(fd);

	if (err == 0)
		err = sync_folder(job, fd);
	if (err < 0)
		return fail_errno(err, "cannot sync %s", job->recovery->path);
	return journal_replay(job->pool, &job->reader, &job->catalog);
}

static int remove_journal(const struct job *job, int fd)
{
	const char *path = job->recovery->path;
	char aside[PATH_MAX];
	int err = path_beside(path, JOURNAL_NAME ".damaged", aside);

	if (err == 0)
		err = job->flawed ? rights_rename(job->pool, path, aside)
				  : rights_unlink(job->pool, path);
	if (err == 0)
		err = sync_folder(job, fd);
	return err < 0 ? fail_errno(err, "cannot remove %s", path) : 0;
}

/* `obstacle` says why the journal cannot be recovered from here. Other files need not care. */
static int refuse_member(struct job *job, int fd, int obstacle)
{
	const struct recovery *recovery = job->recovery;
	int result = recovery->wanted ? read_catalog(job, fd) : 0;

	if (recovery->wanted && result >= 0 && !catalog_find_name(&job->catalog, recovery->wanted))
		return 0;
	if (obstacle == -EAGAIN && !wait_was_interrupted(result))
		return fail(-EBUSY, "%s is in use by a pool; use that one, or stop its users",
			    recovery->path);
	return result < 0 ? result : fail_errno(obstacle, "cannot recover from %s", recovery->path);
}

/* Anybody can plant a file in a folder such as /tmp. */
static bool is_planted(const struct job *job)
{
	struct stat folder;
	int fd = folder_open(job->pool, job->recovery->path, O_PATH);
	bool planted = fd >= 0 && fstat(fd, &folder) == 0 && folder.st_mode & S_ISVTX &&
		       folder.st_mode & S_IWOTH && job->own.st_uid != 0 &&
		       job->own.st_uid != folder.st_uid &&
		       job->own.st_uid !=
			       (job->pool && job->pool->lent_rights ? job->pool->owner : geteuid());

	if (fd >= 0)
		close(fd);
	return planted;
}

/* Returns 1 if the journal went while we waited for its lock. `found` is an O_PATH fd of it. */
static int recover_found(struct job *job, int found)
{
	const char *path = job->recovery->path;
	int fd = rights_reopen(job->pool, found, O_RDWR);
	int obstacle = fd < 0 ? fd : journal_lock_fd(job->recovery->session, fd, true);
	int result = 0;

	if (fd < 0 && (fd = rights_reopen(job->pool, found, O_RDONLY)) < 0)
		return fail_errno(fd, "cannot read %s", path);
	if (obstacle == -ETIMEDOUT)
		result = fail(obstacle, "timed out while another process was recovering from %s",
			      path);
	else if (fstat(fd, &job->own) == 0 && job->own.st_nlink == 0)
		result = 1;
	else if (obstacle < 0)
		result = refuse_member(job, fd, obstacle);
	else if ((result = read_catalog(job, fd)) == 0)
		result = replay(job, fd);
	if (obstacle == 0 && result >= 0 && job->own.st_nlink)
		result = remove_journal(job, fd);
	/* A child that was forked meanwhile shares the description, and would keep the lock. */
	(void)fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
	close(fd);
	return result;
}

int journal_recover(struct recovery *recovery)
{
	int result = 1;

	while (result == 1) {
		struct job job = {.recovery = recovery,
				  .pool = recovery->session ? PEEK(recovery->session->pool) : NULL};
		int found = rights_open(job.pool, recovery->path, O_PATH | O_NOFOLLOW);

		if (found == -ENOENT || found == -ENOTDIR || (found == -EACCES && recovery->wanted))
			return 0;
		result = found < 0 ? found : errno_or(fstat(found, &job.own));
		if (result < 0)
			error_set_errno(result, "cannot look for %s", recovery->path);
		else if (recovery->wanted && is_planted(&job))
			result = 0;
		else if (!S_ISREG(job.own.st_mode))
			result = fail(-EBADMSG,
				      "%s is not a plain file, and so no journal; move it away",
				      recovery->path);
		else
			result = recover_found(&job, found);
		if (found >= 0)
			close(found);
		catalog_free(&job.catalog);
	}
	return result;
}
