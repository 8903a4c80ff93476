/*
 * Kills each operation right after each change that it makes to a file, and then tries every
 * outside change. At such a point the pool has not yet recorded the file's new times.
 */
#include "operation_suite.h"
#include "outsider.h"
#include "snapshot.h"

#include <fcntl.h>
#include <sys/syscall.h>

#define BACKUP 6U /* No operation writes this version. */

static bool recovers;

static bool changes_a_file(const struct system_call *made)
{
	long call = made->number;

	/* The library punches holes only in the segment. */
	if (call == SYS_fallocate)
		return !(made->second_argument & FALLOC_FL_PUNCH_HOLE);
	return call == SYS_pwrite64 || call == SYS_pwritev || call == SYS_ftruncate ||
	       call == SYS_renameat || call == SYS_renameat2 || call == SYS_rename ||
	       call == SYS_unlink || call == SYS_unlinkat;
}

/* Begins a trial and kills its victim. Returns false if the operation had ended by then. */
static bool kill_after_changes(unsigned changes)
{
	pid_t victim = trial_begin();
	struct system_call call;

	while (changes && tracee_run_to_call(victim, &call)) {
		tracee_end_call(victim, 0);
		changes -= changes_a_file(&call);
	}
	victim_kill(victim);
	return changes == 0;
}

static void expect_backup(const char *path, int64_t size)
{
	bp_file *file;
	int err = bp_open(test_pool, path, BP_RDWR, &file);

	if (err == -ESTALE) {
		expect_message("bufctl discard");
		expect(bp_discard(test_pool, path) > 0);
		err = bp_open(test_pool, path, BP_RDWR, &file);
	}
	expect_ok(err);
	expect_eq(bp_size(file), size);
	expect_read(file, 0, (size_t)size, BACKUP);
	expect_ok(bp_close(file));
}

static void expect_restore_to_stay(bool checkpoint_first)
{
	outsider_restore(BACKUP);

	struct snapshot restored = snapshot_of_stored();
	int err = checkpoint_first ? bp_checkpoint(test_pool) : 0;

	expect(err == 0 || err == -ESTALE);
	for (const char *name = FILE_NAMES; *name; name++) {
		const char path[] = {*name, '\0'};

		if (stored_size(path) >= 0)
			expect_backup(path, stored_size(path));
	}
	expect_ok(bp_checkpoint(test_pool));
	expect(snapshot_matches(&restored, snapshot_of_stored().text));
	trial_abandon();
}

static bool try_point(unsigned changes, bool checkpoint_first, bool shared)
{
	bool reached = false;

	for (enum meddling meddling = 0; meddling < MEDDLING_COUNT; meddling++) {
		describe_trial("after %u changes, with meddling %d", changes, meddling);
		reached = kill_after_changes(changes);
		outsider_meddle(meddling);
		if (checkpoint_first)
			survivor_checkpoint();
		trial_end(true);
	}
	/* Nobody may rewrite a file that is open in the pool, or that awaits its recovery. */
	if (!shared && !recovers) {
		describe_trial("after %u changes, with a restore", changes);
		kill_after_changes(changes);
		expect_restore_to_stay(checkpoint_first);
	}
	return reached;
}

START_TEST(an_outside_change_after_a_kill_costs_nothing)
{
	bool shared = operation_at(_i)->shared;
	unsigned points = 0;

	/* A resize changes no file, and its trial cannot end before it is repeated. */
	if (operation_at(_i)->resized)
		return;
	if (!operation_begin(_i))
		return;
	recovers = operation_at(_i)->recovers;
	do {
		points++;
		try_point(points, true, shared);
	} while (try_point(points, false, shared));
	operation_end(points, points);
}
END_TEST

void add_tests(TCase *tests)
{
	add_operation_tests(tests, an_outside_change_after_a_kill_costs_nothing, "kill points",
			    false);
}
