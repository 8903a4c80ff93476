/* The parts of bp_backup(). Errors come with a message. */
#ifndef LIB_ADMIN_BACKUP_H
#define LIB_ADMIN_BACKUP_H

#include "lib/base/session.h"
#include "lib/journal/live_replay.h"

struct backup {
	struct session *session;
	bp_pool *pool;
	int (*report)(const struct bp_backup_progress *progress, void *arg); /* May be NULL. */
	void *arg;
	struct bp_backup_progress progress;
	bool silent;	  /* Others may be waiting for us, so nothing is reported. */
	bp_file *only;	  /* The file that is copied, unless it is a folder's backup. */
	char *chunk;	  /* Space for BACKUP_CHUNK bytes. */
	uint32_t journal; /* The journal whose checkpoint_lock is held, or 0. */
	uint64_t end;	  /* The position in it to which the copies are brought. */
};

#define BACKUP_CHUNK (UINT64_C(1) << 20)

/* What was known of a file at one moment. Two of them tell whether it has changed in between. */
struct witness {
	uint32_t file;	 /* Its entry, or 0. */
	uint32_t member; /* Its id in the held journal, or 0. */
	uint64_t joined;
	uint64_t generation;
	uint64_t changes;
	uint64_t fingerprint;
	uint64_t length;
	bool stored; /* The file itself had every change, and nobody was writing to it. */
};

/* backup_bytes.c. `path` is for messages. */

int witness_take(struct backup *backup, const char *path, int fd, struct witness *witness);
/* Whether the bytes of the file itself are the same. */
bool witness_agrees(const struct witness *before, const struct witness *now);
/* Calls the caller's function, and returns -ECANCELED if that asks for it. */
int backup_report(struct backup *backup);
int backup_set_length(const char *path, int to, uint64_t length);
/* Copies at most BACKUP_CHUNK bytes. */
int backup_copy_range(struct backup *backup, const char *path, int from, int to, uint64_t offset,
		      size_t length);
/* Takes a witness, and then replaces all that `to` holds by the file's bytes and holes. */
int backup_copy_all(struct backup *backup, const char *path, int from, int to,
		    struct witness *before);
/*
 * Returns -EIO if a finished copy, which no replay mends, may lack what a failed write-back lost.
 */
int backup_confirm(struct backup *backup, const struct witness *copied);

/* backup_journal.c */

/* Keeps the journal from forgetting any record, and its place from being freed. */
int backup_hold(struct backup *backup, uint32_t journal);
void backup_release(struct backup *backup);
/* Makes now the moment of the backup. The caller holds members_lock. */
int backup_mark_end(struct backup *backup);
/* Replays the journal, up to that moment, onto copies that were begun after backup_hold(). */
int backup_replay(struct backup *backup, const struct replica *replicas, size_t count);

/* backup_file.c and backup_folder.c. Each returns as bp_backup() does. */

int backup_file(struct backup *backup, const char *path, int to);
int backup_folder(struct backup *backup, const char *path, int to);

#endif
