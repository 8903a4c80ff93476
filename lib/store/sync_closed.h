/* Storing all the closed files of a file system at once, so that their entries can be retired. */
#ifndef LIB_STORE_SYNC_CLOSED_H
#define LIB_STORE_SYNC_CLOSED_H

#include "lib/base/session.h"

/*
 * Syncs the closed files on the file system of `file` with one syncfs, where that is safe and
 * worthwhile. Whatever stays unsynced is left to an fsync of its own.
 */
void sync_closed_files(struct session *session, uint32_t file);

#endif
