/* Finding, recovering or making the journal of a file's folder. */
#ifndef LIB_FILE_JOURNAL_JOIN_H
#define LIB_FILE_JOURNAL_JOIN_H

#include "lib/base/session.h"

/*
 * Makes sure that the folder of `path` has no journal but the pool's own. If another cannot be
 * recovered from here, that is an error only if it has changes for `path`.
 */
int journal_prepare_folder(struct session *session, const char *path);
/* Makes the file a member of its folder's journal. The caller holds its name_lock and its lock. */
int journal_join(struct session *session, bp_file *file);

#endif
