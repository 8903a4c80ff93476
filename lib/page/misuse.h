/*
 * Finding the caller's own mistakes, under BUFPOOL_CHECK.
 *
 * The caller works on a private copy of each page, which is compared with the buffer when it is
 * put, and is then made inaccessible. The shortcuts take no such page; see handle.h and session.h.
 */
#ifndef LIB_PAGE_MISUSE_H
#define LIB_PAGE_MISUSE_H

#include "lib/base/session.h"

/* Gives a new hold the memory for its copy. Returns 0, or an error with a message. */
int misuse_begin(struct session *session, uint32_t hold);
/* Returns the hold's copy, renewed from its buffer. A pin's can be neither read nor written. */
void *misuse_show(struct session *session, uint32_t hold);
/* Records that bp_edit() allows stores to this range from now on. */
void misuse_allow(struct session *session, uint32_t hold, size_t offset, size_t length);
/* Returns -EFAULT, with a message and an event, if the copy has a store that its mode forbids. */
int misuse_find(struct session *session, uint32_t hold);
/* Copies the changes to the buffer, for the commit. misuse_find() has passed them. */
void misuse_apply(struct session *session, uint32_t hold);
void misuse_end(struct session *session, uint32_t hold);

#endif
