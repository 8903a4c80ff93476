/* Deciding what becomes of the cached pages of a file that an outsider may have changed. */
#ifndef LIB_FILE_REVIEW_H
#define LIB_FILE_REVIEW_H

#include "lib/base/session.h"

/*
 * Drops the pages that no longer belong to a file that nobody has open. Returns -ESTALE, with
 * nothing done, if dirty pages are in doubt and `keep` is false. The caller holds the file's lock.
 * Returns 1 if it dropped the clean pages, 0 if all is as it was, or an error.
 */
int review_closed_file(struct session *session, uint32_t file, int fd, bool keep);

#endif
