#include "lib/bgwriter/checkpoint.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/sync.h"
#include "lib/store/flush.h"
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

uint64_t spread_due_in_ns(const struct segment *seg, const struct spread *spread)
{
	uint64_t elapsed = monotonic_ns() - spread->started_ns;
	uint64_t due = interval_ns(seg);

	if (spread->pages)
		due = (uint64_t)(duration_ns(seg) * spread->done / (spread->count + 1));
	else if (due == 0)
		return UINT64_MAX;
	return due > elapsed ? due - elapsed : 0;
}

static int collect_file(struct session *session, uint32_t file, struct spread *spread,
			uint32_t *room)
{
	struct segment *seg = session->actor.seg;
	int result = sync_prepare(session, file);

	while (result > 0) {
		result = dirty_collect(&session->actor, file, spread->pages + spread->count,
				       *room - spread->count);
		if (result < 0)
			return fail_wait(session, result, "the dirty list of ", file);
		if ((uint32_t)result <= *room - spread->count) {
			spread->count += (uint32_t)result;
			return 0;
		}
		uint32_t larger = (spread->count + (uint32_t)result) / 4 * 5 + RUN_PAGES;
		struct dirty_page *pages = realloc(spread->pages, larger * sizeof(*pages));

		if (!pages)
			return fail_file(seg, -ENOMEM, "cannot checkpoint", file);
		spread->pages = pages;
		*room = larger;
	}
	return result;
}

static int start(struct session *session, struct spread *spread)
{
	struct segment *seg = session->actor.seg;
	uint32_t room = (uint32_t)dirty_total(seg) + RUN_PAGES;
	int latest = 0;

	*spread = (struct spread){.started_ns = monotonic_ns()};
	spread->pages = malloc(room * sizeof(*spread->pages));
	if (!spread->pages)
		return fail_errno(-ENOMEM, "cannot checkpoint");
	count(&session->actor, COUNT_checkpoints_timed, 1);
	for (uint32_t file = 1; file <= file_top(seg); file++) {
		int err = file_in_use(&seg->files[file])
				  ? collect_file(session, file, spread, &room)
				  : 0;

		if (err < 0)
			latest = err;
	}
	spread->started_ms = coarse_ms();
	flush_sort(spread->pages, spread->count);
	return latest;
}

/* Whole runs, so that neighbours still go out in one call. */
static uint32_t share_due(const struct segment *seg, const struct spread *spread)
{
	double elapsed = (double)(monotonic_ns() - spread->started_ns);
	double due = elapsed >= duration_ns(seg) ? spread->count
						 : elapsed / duration_ns(seg) * (spread->count + 1);

	if (due < spread->done)
		return spread->done;
	uint32_t end = ((uint32_t)due / RUN_PAGES + 1) * RUN_PAGES;

	return end < spread->count ? end : spread->count;
}

int spread_step(struct session *session, struct spread *spread)
{
	struct segment *seg = session->actor.seg;

	if (spread_due_in_ns(seg, spread) > 0)
		return 0;
	int err = spread->pages ? 0 : start(session, spread);

	if (!spread->pages)
		return err;
	struct dirty_page *pages = spread->pages + spread->done;
	uint32_t end = share_due(seg, spread);
	uint32_t wanted = 0;

	/* A page that has been written and changed again is the next checkpoint's. */
	for (; spread->done < end; spread->done++) {
		struct dirty_page page = spread->pages[spread->done];

		if ((int32_t)(PEEK(seg->links[page.buffer].dirtied_ms) - spread->started_ms) <= 0)
			pages[wanted++] = page;
	}
	int written = flush_mixed(session, pages, wanted, COUNT_buffers_checkpoint, true);

	if (spread->done == spread->count) {
		int sync_err = sync_all_stored(session);

		free(spread->pages);
		spread->pages = NULL;
		if (sync_err < 0)
			return sync_err;
	}
	return written >= 0 && err < 0 ? err : written;
}
