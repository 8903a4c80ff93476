/* Taking the file table's lock or a file's lock, with a message on failure. */
#ifndef LIB_FILE_LOCKS_H
#define LIB_FILE_LOCKS_H

#include "lib/base/session.h"

/* Starts a library call on a path, and takes the table's lock. */
int table_enter(bp_pool *pool, const char *path, struct session **result);
int table_lock(struct session *session);
void table_unlock(struct session *session);

/* Takes the file's lock, which comes after the table's and before any page. */
int file_lock(struct session *session, uint32_t file);
void file_unlock(struct session *session, uint32_t file);

#endif
