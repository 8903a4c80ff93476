/* Making a file longer on the disk. */
#ifndef LIB_STORE_RESERVE_H
#define LIB_STORE_RESERVE_H

#include "lib/base/session.h"

/* Reserves the disk space for a range, and lengthens the file to its end. */
int reserve_space(struct session *session, bp_file *file, uint64_t from, uint64_t to);

#endif
