/* Finding a file's entry in the shared table, or making one. */
#ifndef LIB_FILE_ENTRY_H
#define LIB_FILE_ENTRY_H

#include "lib/base/session.h"
#include "lib/os/inode.h"

/* The rest need that lock. A free entry; a closed file other than `keep` may give way for it. */
int entry_make_room(struct session *session, uint32_t keep);
/* The entry of the file that `fd` leads to. A new one has no stamp and no pages. */
int entry_for(struct session *session, int fd, const struct inode_state *state, uint32_t keep);

#endif
