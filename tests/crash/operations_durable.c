/* The operations on a journal itself: its start, drain, checkpoint, end and recovery. */
#include "operations.h"

#undef fail /* Check and the library both define this macro. */
#include "lib/file/journal_checkpoint.h"
#include "lib/file/open_close.h"
#include "shm/lock/journal_ring.h"

#include <unistd.h>

#define OPEN_DURABLE (BP_RDWR | BP_DURABLE)

static int close_a(void)
{
	bp_file *closing = file_a;

	file_a = NULL;
	return bp_close(closing);
}

static void leave_a(void)
{
	expect_ok(close_a());
}

static int open_a(void)
{
	return file_a ? 0 : bp_open(test_pool, "a", OPEN_DURABLE, &file_a);
}

static int open_and_close_a(void)
{
	int err = open_a();

	return err < 0 ? err : close_a();
}

/* The file stays open until the victim detaches. */
static int create_c(void)
{
	bp_file *file;

	return leads_to(1, bp_open(test_pool, "c", OPEN_DURABLE | BP_CREATE, &file));
}

static int write_cell(void)
{
	state_allow(1);

	ssize_t count = bp_pwrite(file_a, cell_bytes(3, 1), CELL, CELL);

	return state_decide(1, count < 0 ? (int)count : 0);
}

/*
 * A drain of a whole ring has too many instructions to step. So the ring only seems full, as after
 * a drainer that died just before it freed the room. The next record also wraps around its end.
 */
static void fill_ring(void)
{
	struct journal *state = journal_at(&test_pool->seg, 1);
	uint64_t ring = journal_ring_bytes(&test_pool->seg.geometry);

	if (repeating)
		return;
	expect_eq(bp_pwrite(file_a, cell_bytes(1, 1), CELL, CELL), CELL);
	leave_a();
	state->head = state->drained = state->synced = 2 * ring - CELL * 3 / 2;
	expect_ok(open_a());
	expect_eq(bp_pwrite(file_a, cell_bytes(2, 1), CELL, CELL), CELL);
	state->drained = state->synced = state->head - ring;
}

static int checkpoint_journal(void)
{
	struct session *session;
	int err = handle_enter(file_a, &session);

	return err < 0 ? err : journal_checkpoint(session, file_a->entry->journal);
}

static void change_c_in_other_pool(void *unused)
{
	bp_file *file;

	(void)unused;
	expect_ok(bp_open(other_pool("new"), "c", OPEN_DURABLE, &file));
	expect_ok(bp_truncate(file, 3 * CELL));
	expect_eq(bp_pwrite(file, cell_bytes(2, 1), CELL, CELL), CELL);
	expect_ok(bp_extend(file, 5 * CELL));
	expect_ok(bp_sync(file));
	child_pause();
}

static void lose_other_pool(void)
{
	struct child child = child_start_paused(change_c_in_other_pool, NULL);

	child_kill(&child);
	expect_ok(unlink(segment_path(other_pool_name("new"))));
}

static int open_c_to_read(void)
{
	bp_file *file;

	return bp_open(test_pool, "c", BP_RDONLY, &file);
}

/* clang-format off */
const struct operation durable_operations[] = {
	{"durable first open", open_a, .stored = "a=11", DURABLE, .prepare = leave_a,
	 .raises = "journal_syncs"},
	{"durable last close", open_and_close_a, .stored = "a=1111", {"a=1112"}, DURABLE, .stores = true},
	{"durable create", create_c, .stored = "a=11", {"a=12", "a=12 c="}, DURABLE, .shared = true},
	{"durable drain for room", write_cell, .stored = "a=11", {"a=12", "a=13"}, DURABLE,
	 .prepare = fill_ring, .raises = "journal_written_bytes"},
	{"durable checkpoint", checkpoint_journal, .stored = "a=1111", {"a=1112"}, DURABLE,
	 .shared = true, .stores = true, .raises = "journal_checkpoints"},
	{"durable recovery", open_c_to_read, .stored = "a=11 c=1111", {"a=11 c=12100"}, DURABLE,
	 .prepare = leave_a, .meanwhile = lose_other_pool, .recovers = true, .stores = true,
	 .raises = "journal_recoveries"},
};
/* clang-format on */

const int durable_operation_count = COUNT_OF(durable_operations);
