/* Writing a journal's records from its ring to its file. */
#ifndef LIB_JOURNAL_DRAIN_H
#define LIB_JOURNAL_DRAIN_H

#include "lib/base/session.h"
#include "lib/journal/format.h"

/* Returns the thread's space for one record, or NULL with a message. */
char *journal_scratch(struct session *session);

/* Empties a ring that is half full. Unless told to wait, it leaves that to whoever is at it. */
int journal_drain(struct session *session, uint32_t journal, bool wait);

int drain_lock(struct session *session, uint32_t journal);
void drain_unlock(struct session *session, uint32_t journal);

/* The functions below need drain_lock. `fd` is the journal's. */

/* With `to_sync`, it also writes zeros ahead, so that later syncs have no new block to record. */
int drain_locked(struct session *session, uint32_t journal, int fd, bool to_sync);
/*
 * Writes the unsynced frames again. After a failed sync, the kernel no longer counts them as dirty.
 */
int drain_again(struct session *session, uint32_t journal, int fd);
/* Moves the cursor, by one store. */
void drain_set_cursor(struct journal *state, uint64_t epoch, uint64_t epoch_position,
		      uint64_t offset, uint64_t position);

/* Returns each stream's share of the journal's set size. */
static inline uint64_t drain_stream_size(const struct segment *seg)
{
	return setting(seg, SETTING_journal_size) / 2 / JOURNAL_BLOCK * JOURNAL_BLOCK;
}

#endif
