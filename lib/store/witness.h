/* Asking a handle's fd for the errors that only it may have heard of. */
#ifndef LIB_STORE_WITNESS_H
#define LIB_STORE_WITNESS_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"

/* Records an error that the fd has. Fails as lost_write_ask() does. The caller holds fsync_lock. */
int witness_ask_fd(struct session *session, struct cached_fd *cached_fd);
/*
 * Asks a handle's fd for an error that others' syncs cannot have seen, and returns the file's.
 * Unless it may `wait`, it leaves that to the next call while a sync is under way.
 */
int witness_ask(struct session *session, bp_file *file, bool wait);

enum leaver {
	LEAVER_HANDLE,	   /* The attachment keeps its fd. */
	LEAVER_ATTACHMENT, /* It is the attachment's last handle. */
	LEAVER_LAST,	   /* Nobody else has the file open. */
};

/*
 * Asks a closing handle's fd, and records any error. If the file is to lose a witness
 * or its last fd, this first waits for the kernel to write it out. The caller holds no lock.
 */
void witness_close(struct session *session, bp_file *file, enum leaver leaver);

#endif
