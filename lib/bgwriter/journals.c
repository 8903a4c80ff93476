/* bgwriter's care of the journals. */
#include "lib/bgwriter/journals.h"

#include "lib/file/journal_checkpoint.h"
#include "lib/journal/append.h"
#include "lib/journal/journal_sync.h"
#include "shm/lock/journal_ring.h"

#define LONGEST_LAG_MS 500
#define BUSY_POLL_NS (10 * MILLISECOND_NS)
#define IDLE_POLL_NS (200 * MILLISECOND_NS)

static int step(struct session *session, uint32_t journal)
{
	const struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	bool unfinished = PEEK(state->first_epoch) != PEEK(journal_cursor(state)->epoch);
	int err = 0;

	/* An error that waits for the operator has been told. */
	if (!PEEK(state->file) || PEEK(seg->files[PEEK(state->file)].sync_error))
		return 0;
	if (coarse_ms() - PEEK(state->unsynced_ms) >= LONGEST_LAG_MS)
		err = journal_sync(session, journal, JOURNAL_ALL);
	if (err == 0 && (unfinished ||
			 journal_fill(seg, journal) >= setting(seg, SETTING_journal_size) / 8 * 3))
		err = journal_checkpoint(session, journal);
	return err == -ETIMEDOUT ? 0 : err;
}

static int for_each_journal(struct session *session, int (*act)(struct session *, uint32_t))
{
	int last_err = 0;

	for (uint32_t journal = 0; (journal = journal_next(session->thread.seg, journal));) {
		int err = act(session, journal);

		if (err < 0)
			last_err = err;
	}
	return last_err;
}

int journals_step(struct session *session)
{
	return for_each_journal(session, step);
}

int journals_release(struct session *session)
{
	return for_each_journal(session, journal_release_closed);
}

uint64_t journals_due_in_ns(const struct segment *seg)
{
	uint64_t due = UINT64_MAX;

	for (uint32_t journal = 0; (journal = journal_next(seg, journal));) {
		const struct journal *state = journal_at(seg, journal);

		due = least(due, PEEK(state->head) != PEEK(state->synced) && !PEEK(state->delayed)
					 ? BUSY_POLL_NS
					 : IDLE_POLL_NS);
	}
	return due;
}
