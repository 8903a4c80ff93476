/* Getting a file's entry in the shared file table. The caller holds the table's lock. */
#ifndef LIB_FILE_ENTRY_H
#define LIB_FILE_ENTRY_H

#include "lib/base/session.h"
#include "lib/os/inode.h"

/* Returns a free entry, or -ENFILE. It may retire the entry of a closed file other than `keep`. */
int entry_find_free(struct session *session, uint32_t keep);
/*
 * Returns the entry of the file that `fd` leads to, and makes one if there is none. A new entry has
 * no recorded times and no pages. Entry `keep` is not retired for it.
 */
int entry_for(struct session *session, int fd, const struct inode_state *state, uint32_t keep);

/*
 * Lets the entry of a file that an overlay has copied up follow it to its new identity, so that
 * those who are reading it go on sharing its pages.
 */
void entry_follow_copy_up(struct session *session, int fd, const struct file_identity *before,
			  const struct file_identity *after);

#endif
