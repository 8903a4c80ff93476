/* The background writer's rounds. */
#include "descriptor.h"
#include "flush.h"
#include "shm/bell.h"
#include "shm/life.h"
#include "shm/policy.h"
#include "shm/repair.h"
#include "sync.h"

#include <stdlib.h>

#define LOOK_AHEAD 4096
#define HOUSEKEEPING_NS SECOND_NS
#define PATIENCE_NS (5 * SECOND_NS)

struct bp_writer {
	bp_pool *pool;
	void *mark;
	_Atomic bool woken;
	bool told_unnamed;
	uint64_t allocations; /* The pool's count at the last round. */
	uint64_t demand;      /* Buffers a round, smoothed. */
	uint64_t checkpointed_ns;
	uint64_t tidied_ns;
	uint32_t ids[LOOK_AHEAD];
	struct dirty_page pages[LOOK_AHEAD];
};

int bp_writer_open(bp_pool *pool, bp_writer **result)
{
	if (!pool || !result)
		return fail_null();
	bp_writer *writer = calloc(1, sizeof(*writer));
	int err = writer ? mark_take(&pool->seg, MARK_WRITER, 1, MARK_EXCLUSIVE, &writer->mark)
			 : -ENOMEM;

	if (err < 0) {
		free(writer);
		if (err == -EAGAIN)
			return fail(-EBUSY, "pool %s has a background writer already", pool->name);
		return fail_errno(err, "cannot become the writer of pool %s", pool->name);
	}
	writer->pool = pool;
	writer->checkpointed_ns = monotonic_ns();
	*result = writer;
	return 0;
}

void bp_writer_close(bp_writer *writer)
{
	if (writer)
		mark_drop(writer->mark);
	free(writer);
}

void bp_writer_wake(bp_writer *writer)
{
	int saved = errno;

	if (writer) {
		atomic_store(&writer->woken, true);
		bell_ring(writer->pool->seg.header);
	}
	errno = saved;
}

/* Negative if there is to be none. */
static int64_t until_checkpoint(const bp_writer *writer)
{
	uint64_t interval = setting(&writer->pool->seg, SETTING_checkpoint_interval) * 1000;
	uint64_t elapsed = monotonic_ns() - writer->checkpointed_ns;

	if (interval == 0)
		return -1;
	return elapsed < interval ? (int64_t)(interval - elapsed) : 0;
}

static void sleep_until_due(bp_writer *writer)
{
	struct segment *seg = &writer->pool->seg;
	uint32_t bell = atomic_load(&seg->header->writer_bell);
	int64_t pause = (int64_t)setting(seg, SETTING_bgwriter_delay) * 1000;
	int64_t timeout = until_checkpoint(writer);

	atomic_store(&seg->header->writer_listens, writer->demand == 0);
	if (writer->demand || counter_sum(seg, COUNT_buffers_alloc) != writer->allocations)
		timeout = timeout >= 0 && timeout < pause ? timeout : pause;
	if (!atomic_exchange(&writer->woken, false))
		futex_sleep(&seg->header->writer_bell, bell, timeout);
	atomic_store(&writer->woken, false);
}

/* Follows a rise at once and a fall slowly. */
static void measure_demand(bp_writer *writer)
{
	uint64_t allocations = counter_sum(&writer->pool->seg, COUNT_buffers_alloc);
	uint64_t recent = allocations - writer->allocations;

	writer->allocations = allocations;
	writer->demand = recent > writer->demand ? recent : (writer->demand * 7 + recent) / 8;
}

static int clean_ahead(bp_writer *writer, struct session *session)
{
	struct segment *seg = &writer->pool->seg;
	uint64_t free_buffers = PEEK(seg->header->free_count);
	uint64_t wanted = 2 * writer->demand > free_buffers ? 2 * writer->demand - free_buffers : 0;
	uint32_t found =
		policy_upcoming(seg, writer->ids, wanted < LOOK_AHEAD ? wanted : LOOK_AHEAD);
	uint32_t dirty = 0;
	int written = 0;
	int last_error = 0;

	for (uint32_t i = 0; i < found; i++) {
		uint64_t tag = PEEK(seg->buffers[writer->ids[i]].tag);

		if (!tag || !buffer_is_dirty(seg, writer->ids[i]))
			continue;
		if (dirty == setting(seg, SETTING_bgwriter_max_pages)) {
			count(&session->actor, COUNT_maxwritten_clean, dirty > 0);
			break;
		}
		writer->pages[dirty++] = (struct dirty_page){.tag = tag, .buffer = writer->ids[i]};
	}
	flush_sort(writer->pages, dirty);
	for (uint32_t first = 0, end = 0; first < dirty; first = end) {
		while (end < dirty &&
		       tag_file(writer->pages[end].tag) == tag_file(writer->pages[first].tag))
			end++;
		int result = flush_pages(session, &writer->pages[first], end - first,
					 COUNT_buffers_clean, false);

		if (result < 0)
			last_error = result;
		else
			written += result;
	}
	return last_error < 0 ? last_error : written;
}

int bp_writer_step(bp_writer *writer)
{
	struct session *session;

	if (!writer)
		return fail_null();
	bp_pool *pool = writer->pool;

	sleep_until_due(writer);
	measure_demand(writer);
	if (!writer->told_unnamed && !pool_is_named(pool)) {
		writer->told_unnamed = true;
		return fail(
			-EIDRM,
			"the segment of pool %s was unlinked; its users go on, but no others can "
			"attach (is logind's RemoveIPC on?)",
			pool->name);
	}
	int err = session_enter(pool, &session);

	if (err < 0)
		return err;
	/* A stopped holder must not stop the writer for good. */
	if (session->actor.patience_ns < 0)
		wait_begin(&session->actor, PATIENCE_NS, false);
	if (monotonic_ns() - writer->tidied_ns >= HOUSEKEEPING_NS) {
		writer->tidied_ns = monotonic_ns();
		(void)repair_all(&pool->seg);
		descriptors_trim(pool);
	}
	if (until_checkpoint(writer) != 0)
		return clean_ahead(writer, session);
	writer->checkpointed_ns = monotonic_ns();
	count(&session->actor, COUNT_checkpoints_timed, 1);
	return sync_everything(session);
}
