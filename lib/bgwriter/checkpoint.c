/*
 * bgwriter's timed checkpoint.
 *
 * Its list of pages is private, and holds none of them. A death leaves the unwritten pages dirty.
 */
#include "lib/bgwriter/checkpoint.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/sync.h"
#include "lib/store/flush.h"
#include "lib/store/length.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"

#include <stdlib.h>

static uint64_t interval_ns(const struct segment *seg)
{
	return setting(seg, SETTING_checkpoint_interval) * 1000;
}

static double duration_ns(const struct segment *seg)
{
	return (double)interval_ns(seg) * (double)setting(seg, SETTING_checkpoint_spread) / 100;
}

uint64_t checkpoint_due_in_ns(const struct segment *seg, const struct checkpoint *checkpoint)
{
	uint64_t elapsed = monotonic_ns() - checkpoint->started_ns;
	uint64_t due = interval_ns(seg);

	if (checkpoint->pages)
		due = (uint64_t)(duration_ns(seg) * checkpoint->done / (checkpoint->count + 1));
	else if (due == 0)
		return UINT64_MAX;
	return due > elapsed ? due - elapsed : 0;
}

static int collect_file(struct session *session, uint32_t file, struct checkpoint *checkpoint,
			uint32_t *capacity)
{
	struct segment *seg = session->thread.seg;
	int result = sync_prepare(session, file);
	int err = result > 0 ? length_store(session, file) : 0;

	if (err < 0)
		return err;
	while (result > 0) {
		result =
			dirty_collect(&session->thread, file, checkpoint->pages + checkpoint->count,
				      *capacity - checkpoint->count);
		if (result < 0)
			return fail_wait(session, result, "the dirty list of ", file);
		if ((uint32_t)result <= *capacity - checkpoint->count) {
			checkpoint->count += (uint32_t)result;
			return 0;
		}
		uint32_t larger = (checkpoint->count + (uint32_t)result) / 4 * 5 + RUN_PAGES;
		struct dirty_page *pages = realloc(checkpoint->pages, larger * sizeof(*pages));

		if (!pages)
			return fail_file(seg, -ENOMEM, "cannot checkpoint", file);
		checkpoint->pages = pages;
		*capacity = larger;
	}
	return result;
}

static int start(struct session *session, struct checkpoint *checkpoint)
{
	struct segment *seg = session->thread.seg;
	uint32_t capacity = (uint32_t)dirty_total(seg) + RUN_PAGES;
	int latest = 0;

	*checkpoint = (struct checkpoint){.started_ns = monotonic_ns()};
	checkpoint->pages = malloc(capacity * sizeof(*checkpoint->pages));
	if (!checkpoint->pages)
		return fail_errno(-ENOMEM, "cannot checkpoint");
	count(&session->thread, COUNT_checkpoints_timed, 1);
	for (uint32_t file = 1; file <= file_top(seg); file++) {
		int err = file_in_use(&seg->files[file])
				  ? collect_file(session, file, checkpoint, &capacity)
				  : 0;

		if (err < 0)
			latest = err;
	}
	checkpoint->started_ms = coarse_ms();
	flush_sort(checkpoint->pages, checkpoint->count);
	return latest;
}

/*
 * Returns the index in the list up to which pages are due by now. It rounds up to whole runs, so
 * that neighbours are still written in one call.
 */
static uint32_t share_due(const struct segment *seg, const struct checkpoint *checkpoint)
{
	double elapsed = (double)(monotonic_ns() - checkpoint->started_ns);
	double due = elapsed >= duration_ns(seg)
			     ? checkpoint->count
			     : elapsed / duration_ns(seg) * (checkpoint->count + 1);

	if (due < checkpoint->done)
		return checkpoint->done;
	uint32_t end = ((uint32_t)due / RUN_PAGES + 1) * RUN_PAGES;

	return end < checkpoint->count ? end : checkpoint->count;
}

int checkpoint_step(struct session *session, struct checkpoint *checkpoint)
{
	struct segment *seg = session->thread.seg;

	if (checkpoint_due_in_ns(seg, checkpoint) > 0)
		return 0;
	int err = checkpoint->pages ? 0 : start(session, checkpoint);

	if (!checkpoint->pages)
		return err;
	struct dirty_page *pages = checkpoint->pages + checkpoint->done;
	uint32_t end = share_due(seg, checkpoint);
	uint32_t wanted = 0;

	/* A page that has been written and changed again is the next checkpoint's. */
	for (; checkpoint->done < end; checkpoint->done++) {
		struct dirty_page page = checkpoint->pages[checkpoint->done];

		if ((int32_t)(PEEK(seg->links[page.buffer].dirtied_ms) - checkpoint->started_ms) <=
		    0)
			pages[wanted++] = page;
	}
	int written = flush_mixed(session, pages, wanted, COUNT_buffers_checkpoint, true);

	checkpoint->written += written > 0 ? (uint32_t)written : 0;
	if (written < 0 || err < 0)
		checkpoint->err = written < 0 ? written : err;
	if (checkpoint->done == checkpoint->count) {
		int sync_err = sync_all_stored(session);

		event_checkpoint(&session->thread, true, checkpoint->started_ns,
				 checkpoint->written, sync_err < 0 ? sync_err : checkpoint->err);
		free(checkpoint->pages);
		checkpoint->pages = NULL;
		if (sync_err < 0)
			return sync_err;
	}
	return written >= 0 && err < 0 ? err : written;
}
