/* Replaying a journal that the pool is still writing. */
#ifndef LIB_JOURNAL_LIVE_REPLAY_H
#define LIB_JOURNAL_LIVE_REPLAY_H

#include "lib/base/session.h"

/* A member, or a copy of it, that is to be brought up to date. */
struct replica {
	uint32_t member;
	int fd;
};

/*
 * Replays the ops up to the synced position `end` into the replicas, and syncs those. The caller
 * holds checkpoint_lock, which keeps the journal from forgetting any op.
 */
int live_replay(struct session *session, uint32_t journal, uint64_t end,
		const struct replica *replicas, size_t count);

#endif
