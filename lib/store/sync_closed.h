/* Storing all the closed files of a file system at once, so that their entries can be retired. */
#ifndef LIB_STORE_SYNC_CLOSED_H
#define LIB_STORE_SYNC_CLOSED_H

#include "lib/base/session.h"

/* Tries that for the file system of `file`. Whatever stays unsynced is left to an fsync of its own.
 */
void sync_closed_files(struct session *session, uint32_t file);

#endif
