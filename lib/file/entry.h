/* Finding a file's entry in the shared table, or making one. */
#ifndef LIB_ENTRY_H
#define LIB_ENTRY_H

#include "lib/os/inode.h"
#include "lib/base/session.h"

/* Starts a call on a path, and takes the table's lock. */
int table_enter(bp_pool *pool, const char *path, struct session **result);
int table_lock(struct session *session);
void table_unlock(struct session *session);

/* The rest need that lock. A free entry; a closed file other than `keep` may give way for it. */
int entry_make_room(struct session *session, uint32_t keep);
/* The entry of the file that `fd` leads to. A new one has no stamp and no pages. */
int entry_for(struct session *session, int fd, const struct inode_state *state, uint32_t keep);

/* Describes why something that is not a regular file cannot be used. 0 for a regular file. */
int entry_check_type(const char *path, const struct inode_state *state);
/* As inode_look(), for a regular file only, and with a message. Needs no lock. */
int entry_look(bp_pool *pool, const char *path, struct inode_state *state);

#endif
