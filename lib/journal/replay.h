/* Replaying a journal's ops into its members. */
#ifndef LIB_JOURNAL_REPLAY_H
#define LIB_JOURNAL_REPLAY_H

#include "lib/base/handle.h"
#include "lib/journal/catalog.h"

/*
 * Brings each member that is not skipped to its state at the reader's end, and syncs it. Those
 * without an fd are opened beside the journal. `pool` may be NULL.
 */
int journal_replay(bp_pool *pool, struct reader *reader, struct catalog *catalog);

#endif
