#include "lib/store/logrule.h"

#include "lib/store/flush.h"
#include "lib/file/sync.h"

#define DEEPEST 3 /* A log may have a log. */

int log_bind(struct session *session, uint32_t id, uint32_t log)
{
	struct segment *seg = session->actor.seg;
	struct buffer_links *links = &seg->links[id];
	uint32_t owed = log_owed(links, seg->files);

	/* A page remembers one log, so what it owes another is paid now. */
	if (owed && owed != log) {
		int err = log_sync(session, owed, true);

		if (err < 0)
			return err;
	}
	PUBLISH(links->log_round, ROUND_UNKNOWN);
	PUBLISH(links->log_file, log);
	return 0;
}

/* It takes no file's lock and not the table's, since the caller may hold either. */
int log_sync(struct session *session, uint32_t log, bool wait)
{
	struct actor *actor = &session->actor;
	struct file_entry *entry = &actor->seg->files[log];
	bool nowait = actor->nowait;
	int result = 0;

	if (session->log_depth == DEEPEST)
		return fail(-EDEADLK, "the pages of %s wait for logs that wait for each other",
			    path_of(actor->seg, log).text);
	uint64_t round = atomic_fetch_add(&entry->rounds_begun, 1) + 1;

	/* Nobody will recover from a deleted log. */
	if (atomic_load(&entry->name) != NAME_DELETED) {
		session->log_depth++;
		actor->nowait = nowait || !wait;
		result = flush_file(session, log, COUNT_buffers_sync);
		actor->nowait = nowait;
		session->log_depth--;
		if (result >= 0)
			result = sync_stored(session, log, true);
		count(actor, COUNT_log_syncs, result == 0);
	}
	if (result == 0)
		atomic_raise(&entry->rounds_done, round);
	return result;
}
