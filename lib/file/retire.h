/* Making room in a full file table. */
#ifndef LIB_FILE_RETIRE_H
#define LIB_FILE_RETIRE_H

#include "lib/base/session.h"

/* Returns 0 when it is worth looking for a free entry again. It may retire that of a closed file.
 */
int table_make_room(struct session *session);

#endif
