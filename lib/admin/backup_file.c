/*
 * A consistent copy of one file.
 *
 * A durable file's copy is mended from the journal. Any other file must be caught with no dirty
 * page. We write its dirty pages and copy each again; after anybody else's write, of which the
 * entry keeps only a count, the whole is copied again.
 */
#include "lib/admin/backup.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/journal_table.h"
#include "lib/file/open.h"
#include "lib/file/size.h"
#include "lib/os/deferred_close.h"
#include "lib/os/fd_cache.h"
#include "lib/os/rights.h"
#include "lib/store/flush.h"
#include "shm/pool/occupy.h"

#include <fcntl.h>

enum {
	PASSES = 8,	   /* Over the whole file. */
	CHASES = 64,	   /* Of the dirty pages, after each pass. */
	CHASE_PAGES = 512, /* With more dirty pages, a pass is quicker. */
	AGAIN = 1
};

struct copy {
	const char *path;
	bp_file *file;
	int from;
	int to;
	struct witness known; /* The copy has the bytes that the file itself had then. */
};

static bool is_member(const struct file_entry *entry)
{
	return atomic_load(&entry->journal_id) && atomic_load(&entry->name) == NAME_LINKED;
}

/* Returns 0, AGAIN or an error, as do all the steps below. */
static int copy_member(struct backup *backup, struct copy *copy, uint32_t journal)
{
	struct witness now;
	int result = backup_hold(backup, journal);

	if (result == 0)
		result = backup_copy_all(backup, copy->path, copy->from, copy->to, &copy->known);
	session_begin(backup->session, false);
	if (result == 0 && (result = members_lock(backup->session, journal)) == 0) {
		result = witness_take(backup, copy->path, copy->from, &now);
		if (result == 0)
			result = now.member && now.member == copy->known.member &&
						 is_member(copy->file->entry)
					 ? backup_mark_end(backup)
					 : AGAIN;
		members_unlock(backup->session, journal);
		if (result == 0)
			result = backup_replay(backup, &(struct replica){now.member, copy->to}, 1);
	}
	backup_release(backup);
	return result;
}

static int chase_page(struct backup *backup, struct copy *copy, const struct dirty_page *page)
{
	uint64_t offset = tag_page(page->tag) * copy->file->page_size;
	struct witness now;

	session_begin(backup->session, false);

	int written = flush_pages(backup->session, page, 1, COUNT_buffers_sync, true);
	int err = written <= 0 ? written : witness_take(backup, copy->path, copy->from, &now);

	if (err < 0 || written == 0)
		return err;
	/* Our write counts as one change. */
	if (now.changes != copy->known.changes + 1)
		return AGAIN;
	copy->known = now;
	return backup_copy_range(
		backup, copy->path, copy->from, copy->to, offset,
		least(copy->file->page_size, now.length - least(now.length, offset)));
}

static int chase(struct backup *backup, struct copy *copy)
{
	struct dirty_page pages[CHASE_PAGES];
	struct witness now;
	int result = 0;

	for (int round = 0; result == 0 && round < CHASES; round++) {
		result = witness_take(backup, copy->path, copy->from, &now);
		if (result < 0 || !witness_agrees(&copy->known, &now))
			return result < 0 ? result : AGAIN;
		if (now.stored)
			return backup_set_length(copy->path, copy->to, now.length);
		session_begin(backup->session, false);

		int count = dirty_collect(&backup->session->thread, now.file, pages, CHASE_PAGES);

		if (count < 0)
			return fail_wait(backup->session, count, "the dirty list of ", now.file);
		if (count > CHASE_PAGES)
			break;
		for (int i = 0; i < count && result == 0; i++)
			result = chase_page(backup, copy, &pages[i]);
	}
	return result < 0 ? result : AGAIN;
}

static int copy_plain(struct backup *backup, struct copy *copy)
{
	struct session *session = backup->session;

	/* A dead thread would seem to be writing for ever. */
	(void)repair_all(session->thread.seg);
	session_begin(session, false);

	int result = size_settle(session, copy->file->id);

	if (result >= 0)
		result = flush_file(session, copy->file->id, COUNT_buffers_sync);
	if (result >= 0)
		result = backup_copy_all(backup, copy->path, copy->from, copy->to, &copy->known);
	if (result >= 0)
		result = chase(backup, copy);
	return result == 0 ? backup_confirm(backup, &copy->known) : result;
}

int backup_file(struct backup *backup, const char *path, int to)
{
	struct copy copy = {.path = path, .to = to};
	int result = open_as_guest(backup->pool, path, 0, &copy.file);

	if (result < 0)
		return result;
	backup->only = copy.file;
	backup->progress.path = path;
	/* A seek would disturb the handle's fd. */
	copy.from = fd_cache_number(backup->pool, copy.file->plain);
	if (copy.from >= 0)
		copy.from = rights_reopen(backup->pool, copy.from, O_RDONLY);
	result = copy.from < 0 ? fail_errno(copy.from, "cannot open %s", path) : AGAIN;
	for (int pass = 0; result == AGAIN && pass < PASSES; pass++) {
		uint32_t journal = atomic_load(&copy.file->entry->journal);

		result = journal && is_member(copy.file->entry)
				 ? copy_member(backup, &copy, journal)
				 : copy_plain(backup, &copy);
	}
	if (copy.from >= 0)
		deferred_close_fd(copy.from);
	/*
	 * A copy is good whether or not the source can be stored. An error goes with its message.
	 */
	int err = close_for_good(copy.file);

	if (err < 0 && result < 0)
		return err;
	if (result == AGAIN)
		return fail(-EAGAIN,
			    "%s kept changing through %d copies; pause its writers, or have them "
			    "open it with BP_DURABLE",
			    path, PASSES);
	return result < 0 ? result : 1;
}
