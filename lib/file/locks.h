/*
 * Taking the locks of names, files and the file table, with a message on failure. They are declared
 * in the order in which a thread takes them.
 */
#ifndef LIB_FILE_LOCKS_H
#define LIB_FILE_LOCKS_H

#include "lib/base/session.h"

/* Starts a library call on a path. */
int path_enter(bp_pool *pool, const char *path, struct session **result);

/*
 * Keeps the pool's other users from creating, renaming or unlinking the paths. They may be equal.
 */
int paths_lock(struct session *session, const char *one, const char *other);
void paths_unlock(struct session *session, const char *one, const char *other);

/* Takes an entry's name_lock. */
int name_lock(struct session *session, uint32_t file);
void name_unlock(struct session *session, uint32_t file);

/* Takes the file's lock, which comes before any page. */
int file_lock(struct session *session, uint32_t file);
void file_unlock(struct session *session, uint32_t file);

/* The table's lock is held only to fill or free an entry, or to undo a file's creation. */
int table_lock(struct session *session);
void table_unlock(struct session *session);

#endif
