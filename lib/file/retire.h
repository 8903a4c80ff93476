/* Making room in a full file table. */
#ifndef LIB_FILE_RETIRE_H
#define LIB_FILE_RETIRE_H

#include "lib/base/session.h"

/*
 * Makes room for an entry, if need be by retiring that of a closed file. Returns 0 when it is worth
 * looking for a free entry again.
 */
int table_make_room(struct session *session);

#endif
