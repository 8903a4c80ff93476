/* A draft is a new file that gets its name only when it is whole. */
#ifndef BIN_BUFCTL_DRAFT_H
#define BIN_BUFCTL_DRAFT_H

#include "bufctl.h"

struct draft {
	bp_pool *pool;
	const char *path; /* The name that it is to get. */
	char *temporary;  /* A name in the same folder, in memory that the sweeper shares. */
	bool named;	  /* The file has the temporary name. */
	pid_t sweeper;	  /* The child that removes that name if we are killed. */
	unsigned flags;
	int fd;
	bp_file *file; /* The caller writes to this. */
};

/*
 * Creates an empty draft with the umask's permissions. `flags` is 0 or BP_CHECKSUM. It and
 * draft_publish() return an exit status, and draft_free() follows in any case.
 */
int draft_open(const struct request *request, const char *path, unsigned flags,
	       struct draft *draft);
/* Puts the draft on stable storage, and then durably in the place of any file at its path. */
int draft_publish(struct draft *draft);
/* Removes a draft that was not published. Its handles are left to the detach. */
void draft_free(struct draft *draft);

/* In another user's pool, has root touch files with that user's rights, as the library does. */
bool take_owners_rights(const char *pool_name);
/* Whether `path` names the file or folder that `fd` has open. */
bool is_at(int fd, const char *path);
/* Returns the usual temporary name for `path`, with a suffix. The caller frees it. */
char *draft_name(const char *path, const char *suffix);

#endif
