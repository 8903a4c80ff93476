/* Writing again what memory still has of a file whose write-back has failed. */
#ifndef LIB_STORE_REWRITE_H
#define LIB_STORE_REWRITE_H

#include "lib/base/session.h"

/*
 * Stores all that a read of the file gives. One that cannot be opened to write is left alone, and
 * one that an outsider has changed gets no page of the pool's. The caller holds the file's lock.
 */
int rewrite_file(struct session *session, uint32_t file);

#endif
