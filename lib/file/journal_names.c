/*
 * Giving a change of name its place among a journal's records.
 *
 * Recovery changes no names. Instead the journal is synced before the change, and the folder before
 * any later frame, so the disk has the two in order. Records only tell recovery what its members
 * are called. A death leaves the rest to the next holder of members_lock.
 */
#include "lib/file/journal_names.h"

#include "lib/base/error.h"
#include "lib/file/journal_table.h"
#include "lib/journal/append.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/folder.h"
#include "shm/lock/journal_ring.h"

#include <stdio.h>
#include <string.h>

static int announce(struct session *session, uint32_t journal, const char *from, const char *to)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	char bytes[2 * (NAME_MAX + 1)];

	if (strlen(from) > NAME_MAX || strlen(to) > NAME_MAX)
		return fail_errno(-ENAMETOOLONG, "cannot use %s",
				  strlen(from) > NAME_MAX ? from : to);
	int length = snprintf(bytes, sizeof(bytes), "%s%c%s", from, '\0', to);

	memcpy(state->moving_from, from, strlen(from) + 1);
	atomic_store(&state->names_unsynced, 1);
	atomic_store(&state->moving, 1);
	return append_op(session, journal,
			 &(struct op){.type = OP_MOVE, .length = (uint32_t)length, .bytes = bytes});
}

int journal_begin_naming(struct session *session, const char *from, const char *to, bool of_member)
{
	int found = journal_lock_path(session, from ? from : to, false);

	if (found <= 0)
		return found;
	uint32_t journal = (uint32_t)found;
	struct journal *state = journal_at(session->thread.seg, journal);
	bool live = atomic_load(&state->file);
	int err = live ? members_settle_names(session, journal) : 0;

	if (err == 0 && live && of_member)
		err = announce(session, journal, path_name(from), to ? path_name(to) : "");
	if (err == 0 && live)
		err = journal_sync(session, journal, JOURNAL_ALL);
	if (err < 0 || !live) {
		members_unlock(session, journal);
		return err;
	}
	atomic_store(&state->names_unsynced, 1);
	return found;
}

int journal_end_naming(struct session *session, uint32_t journal)
{
	if (!journal)
		return 0;
	int err = members_settle_names(session, journal);

	members_unlock(session, journal);
	return err;
}
