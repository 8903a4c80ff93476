/* Making up for what a file system may have lost at an unmount. */
#ifndef LIB_FILE_REMOUNT_H
#define LIB_FILE_REMOUNT_H

#include "lib/base/session.h"

/*
 * Notes the mount through which an opener has found the file. Returns whether remount_check() has
 * to follow. The caller holds the entry's name_lock.
 */
bool remount_note(struct segment *seg, uint32_t file, uint32_t mount);
/*
 * Comes before a closed file is opened or synced. The caller holds no page of it. Unless told to
 * `wait`, this only tries the locks that the caller lacks, and returns -EAGAIN if one is taken.
 */
int remount_check(struct session *session, uint32_t file, bool wait);

#endif
