/* Making what was put durable. */
#ifndef LIB_FILE_SYNC_H
#define LIB_FILE_SYNC_H

#include "lib/base/session.h"

/* Finishes a rename or a cut that the dead left. 1 if the file's pages are to be written. */
int sync_prepare(struct session *session, uint32_t file);
/* The same for every file. Returns the last error: one file's trouble does not stop the others. */
int sync_all_stored(struct session *session);

#endif
