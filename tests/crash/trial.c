/* Runs one trial: a victim does an operation, and a survivor checks the outcome. */
#include "trial.h"

#include "lib/base/handle.h"
#include "segment_loss.h"
#include "shm/base/parts.h"
#include "shm/lock/journal_ring.h"
#include "shm/policy/policy.h"
#include "snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_MS 20000	    /* A longer wait for a dead process counts as a hang. */
#define OLD_MESSAGE "unknown flags" /* Finding this message shows that an error set none. */

bp_file *file_a;
bp_file *file_b;
bool repeating;

static const struct operation *operation;
static int detached_fds; /* So many fds are open in a process without a pool. */

/* The victim and the survivor share this structure. */
static volatile struct progress {
	int least;	 /* This is the earliest state that the files may show. */
	int most;	 /* This is the latest. */
	int most_before; /* This is what `most` was before the latest state_allow(). */
	int result;
	bool finished;
	bool dismissed;
	bool no_leaks;
	char message[512];
} * progress;

/* Only the survivor uses this structure. */
static struct survivor {
	bp_file *handles[2]; /* These are open if the operation is `shared`. */
	bool has_victim;
	bool has_written;
	bool has_repaired;
	bool may_keep;
	uint64_t statistic;
	int64_t segment_bytes;
} survivor;

static const char *state(int index)
{
	return operation->states[0] ? operation->states[index] : operation->stored;
}

static int buffers(void)
{
	return operation->buffers ? (int)operation->buffers : TRIAL_BUFFERS;
}

static uint32_t most_buffers(void)
{
	return (int)operation->resized > buffers() ? operation->resized : (uint32_t)buffers();
}

static int last_state(void)
{
	int index = 0;

	while (index + 1 < MAX_STATES && operation->states[index + 1])
		index++;
	return index;
}

void trial_select(const struct operation *selected)
{
	operation = selected;
	progress = shared_memory(sizeof(*progress));
	snapshot_set_up();
	make_file("flood", MOST_BUFFERS * PAGE, ZEROS);
	detach_test_pool();
	expect_ok(bp_remove(test_pool_name, 0));
	detached_fds = count_fds();
}

static void expect_allowed(const char *where, struct snapshot snapshot, bool surely_written)
{
	struct snapshot seen = snapshot;
	char *own = strchr(snapshot.text, '0' + SURVIVORS_VERSION);

	if (own && survivor.has_written)
		*own = state(0)[2];
	else if (surely_written)
		fail_at(SITE(where), "shows \"%s\", without the survivor's put", seen.text);
	for (int index = progress->least; index <= progress->most; index++) {
		if (!snapshot_matches(&snapshot, state(index)))
			continue;
		if (!survivor.has_victim)
			progress->least = index;
		if (!survivor.has_victim && (survivor.has_repaired || !operation->lands_late))
			progress->most = index;
		return;
	}
	fail_at(SITE(where), "shows \"%s\", not a state from \"%s\" to \"%s\"", seen.text,
		state(progress->least), state(progress->most));
}

/* The victim */

void state_allow(int state)
{
	progress->most_before = progress->most;
	if (progress->most < state)
		progress->most = state;
}

int state_require(int state, int result)
{
	if (result == 0)
		progress->least = state;
	return result;
}

int state_decide(int state, int result)
{
	if (result < 0)
		progress->most = progress->most_before;
	return state_require(state, result);
}

static int open_named(char name, bp_file **file)
{
	return bp_open(test_pool, (const char[]){name, '\0'}, BP_RDWR | operation->flags, file);
}

static bp_file *open_if_there(char name)
{
	bp_file *file;
	int err = open_named(name, &file);

	if (err != -ENOENT)
		expect_ok(err);
	return file;
}

static void attach_victim(void)
{
	/* The victim must not use the survivor's attachment, or keep it alive. */
	expect_ok(bp_detach(test_pool));
	test_pool = attach_again();
	expect_ok(bp_set_timeout(test_pool, PATIENCE_MS));
	file_a = open_if_there('a');
	file_b = open_if_there('b');
}

static _Noreturn void be_victim(void)
{
	if (!operation->inherits)
		attach_victim();
	if (!repeating)
		snapshot_change(file_a, 'a', operation->stored, state(0));
	if (!repeating && file_b)
		snapshot_change(file_b, 'b', operation->stored, state(0));
	if (operation->prepare)
		operation->prepare();
	expect_error(bp_remove(NULL, ~0U), EINVAL);
	expect_message(OLD_MESSAGE);

	for (tracee_halt(); !progress->dismissed; tracee_halt()) {
		progress->result = operation->run();
		progress->finished = true;
		(void)snprintf((char *)progress->message, sizeof(progress->message), "%s",
			       bp_errmsg());
		repeating = true;
	}
	if (operation->finish)
		operation->finish();
	if (test_pool)
		expect_ok(bp_detach(test_pool));
	if (progress->no_leaks)
		expect_eq(count_fds(), detached_fds);
	_exit(0);
}

static pid_t start_victim(bool again)
{
	progress->finished = false;
	progress->dismissed = false;
	survivor.has_victim = true;
	if (operation->inherits)
		file_a = operation->shared ? survivor.handles[0] : open_if_there('a');

	pid_t pid = tracee_fork();

	if (pid == 0) {
		repeating = again;
		be_victim();
	}
	if (operation->inherits && !operation->shared)
		expect_ok(bp_close(file_a));
	return pid;
}

bool victim_has_finished(void)
{
	return progress->finished;
}

int victim_result(void)
{
	expect(progress->finished);
	if (progress->result < 0 && strstr((char *)progress->message, OLD_MESSAGE))
		fail_at(SITE("the operation"), "gave %d and no message", progress->result);
	return progress->result;
}

void victim_expect_success(void)
{
	if (victim_result() != 0)
		fail_at(SITE("the operation"), "gave %d: %s", progress->result,
			(char *)progress->message);
	expect_eq(progress->least, last_state());
	if (operation->stores)
		expect_allowed("the storage", snapshot_of_stored(), false);
}

void victim_expect_path(void)
{
	expect(!operation->raises || stat_of(operation->raises) > survivor.statistic);
}

void victim_kill(pid_t victim)
{
	tracee_kill(victim);
	survivor.has_victim = false;
}

void victim_dismiss(pid_t victim, bool no_leaks)
{
	progress->dismissed = true;
	progress->no_leaks = no_leaks;
	tracee_join(victim);
	survivor.has_victim = false;
}

void victim_replace(void)
{
	pid_t victim = start_victim(true);

	tracee_run(victim);
	victim_expect_success();
	victim_dismiss(victim, true);
}

/* The survivor */

/*
 * Returns whether a call succeeded. It may time out or lack a file entry only while the victim
 * lives.
 */
static bool went_through(int64_t result)
{
	if (result < 0 && !(survivor.has_victim && (result == -ETIMEDOUT || result == -ENFILE)))
		expect_ok(result);
	return result >= 0;
}

static int take_handle(char name, bp_file **file)
{
	*file = name <= 'b' ? survivor.handles[name - 'a'] : NULL;

	int err = *file ? 0 : open_named(name, file);

	if (err != -ESTALE || !survivor.may_keep)
		return err;
	expect_message("bufctl keep");

	int64_t kept = bp_keep(test_pool, (const char[]){name, '\0'});

	return kept < 0 ? (int)kept : open_named(name, file);
}

void survivor_allow_doubt(void)
{
	survivor.may_keep = true;
}

static void drop_handle(bp_file *file)
{
	if (file != survivor.handles[0] && file != survivor.handles[1])
		went_through(bp_close(file));
}

bool trial_is_durable(void)
{
	return operation->flags & BP_DURABLE;
}

static void expect_recoverable(bp_file *file, const struct snapshot *shown)
{
	uint32_t journal = file->entry->journal;
	bool names_unsynced = journal && journal_at(&test_pool->seg, journal)->names_unsynced;
	uint64_t syncs = stat_of("journal_syncs");

	if (!went_through(bp_sync(file)))
		return;
	/* The victim may have changed a name. The journal's next sync stores the folder too. */
	expect(!names_unsynced || stat_of("journal_syncs") > syncs);

	struct snapshot recovered = snapshot_of_recovered();

	if (!snapshot_matches(shown, recovered.text))
		fail_at(SITE("a recovery"), "gives \"%s\", but the pool showed \"%s\"",
			recovered.text, shown->text);
}

void survivor_look(void)
{
	struct snapshot snapshot = {""};
	bp_file *kept[sizeof(FILE_NAMES)];
	int kept_count = 0;
	bool opened = true;

	if (operation->check)
		operation->check(progress->finished && progress->result == 0);
	for (const char *name = FILE_NAMES; *name && opened; name++) {
		bp_file *file;
		int err = stored_size((const char[]){*name, '\0'}) < 0 ? -ENOENT
								       : take_handle(*name, &file);

		if (err == -ENOENT || !(opened = went_through(err)))
			continue;
		snapshot_add(&snapshot, *name, file);
		if (operation->flags & BP_WRITE_THROUGH && !survivor.has_victim)
			expect(snapshot_matches(&snapshot, snapshot_of_stored().text));
		/* A last close would store a durable file, and leave nothing to recover. */
		if (trial_is_durable())
			kept[kept_count++] = file;
		else
			drop_handle(file);
	}
	if (opened && kept_count)
		expect_recoverable(kept[0], &snapshot);
	while (kept_count)
		drop_handle(kept[--kept_count]);
	if (!opened)
		return;
	expect(survivor.has_victim || !strchr(snapshot.text, '*'));
	expect_allowed("the pool", snapshot, survivor.has_written && !strchr(snapshot.text, '*'));
}

void survivor_write(void)
{
	bp_file *file;
	int err = take_handle('a', &file);

	/* A file that is not found has been renamed. */
	if (err == -ENOENT)
		err = take_handle(state(last_state())[0], &file);
	if (!went_through(err))
		return;
	if (went_through(bp_pwrite(file, cell_bytes(SURVIVORS_VERSION, 0), CELL, 0)))
		survivor.has_written = true;
	drop_handle(file);
}

/* Holds every buffer at once, except those of a live victim. */
static void flood(void)
{
	bp_page pages[MOST_BUFFERS];
	bp_file *file;
	int held = 0;
	int wanted = (int)least(stat_of("buffers"), MOST_BUFFERS);
	int err = bp_open(test_pool, "flood", BP_RDONLY, &file);

	if (!went_through(err))
		return;
	while (held < wanted && (err = bp_get(file, held, BP_PIN, &pages[held])) == 0)
		held++;
	if (err != -ENOBUFS || !survivor.has_victim)
		went_through(err);
	for (int i = 0; i < held; i++)
		expect_ok(bp_put(&pages[i]));
	went_through(bp_close(file));
}

void survivor_checkpoint(void)
{
	int err = bp_checkpoint(test_pool);

	if (err == -ESTALE && survivor.may_keep) {
		expect_message("bufctl keep");
		survivor_look();
		err = bp_checkpoint(test_pool);
		/* A halted victim may have kept the survivor from bp_keep(). */
		if (err == -ESTALE && survivor.has_victim)
			return;
	}
	went_through(err);
}

void survivor_work(unsigned variant)
{
	static void (*const jobs[SURVIVOR_JOBS])(void) = {survivor_look, survivor_write,
							  survivor_checkpoint, flood};

	for (unsigned job = 0; job < SURVIVOR_JOBS; job++) {
		/* Waiting slows the suite down, so only the first job may wait. */
		expect_ok(bp_set_timeout(test_pool, job == 0));
		jobs[(variant + job) % SURVIVOR_JOBS]();
	}
	expect_ok(bp_set_timeout(test_pool, PATIENCE_MS));
	expect(operation->meanwhile || operation->dies || stat_of("deaths") == 0);
}

void survivor_audit(void)
{
	expect_sound(test_pool);
	survivor.has_repaired = true;
	if (operation->lands_late)
		survivor_look();
	expect_eq(stat_of("threads"), 1);
	expect_eq(stat_of("held"), 0);
	expect_eq(policy_size(&test_pool->seg.policy), stat_of("buffers"));
	survivor_checkpoint();
	expect_eq(stat_of("dirty"), 0);
	expect_allowed("the storage", snapshot_of_stored(), survivor.has_written);
	flood();
	expect_eq(stat_of("pages_discarded"), 0);
}

pid_t trial_begin(void)
{
	snapshot_store(operation->stored);
	replace_pool((struct bp_config){
		.compress_bytes = operation->tier ? TRIAL_TIER : 0,
		.size_bytes = buffers() * PAGE,
		.max_size_bytes = most_buffers() * PAGE,
		.max_threads = 4,
		.max_files = operation->max_files ? operation->max_files : 6,
	});
	expect_ok(bp_set_timeout(test_pool, PATIENCE_MS));
	/* Single steps make any I/O slow, and no trial would reach the points of that event. */
	expect_ok(bp_set(test_pool, "event_threshold", UINT64_C(3600000000)));
	/* The memory for paths and users is taken on demand and kept, which is no leak. */
	expect_ok(segment_reserve(&test_pool->seg, test_pool->seg.path_heads,
				  (uint64_t)test_pool->seg.geometry.max_files * 2 * PATH_HEAD));
	expect_ok(segment_reserve(&test_pool->seg, test_pool->seg.file_users,
				  part_bytes(&test_pool->seg.geometry, PART_FILE_USERS, 0)));
	survivor = (struct survivor){.segment_bytes = segment_bytes(),
				     .may_keep = operation->doubtful};
	progress->least = progress->most = 0;

	/*
	 * The survivor claims a slot now, since a later claim would repair the dead victim before
	 * any call met what it left.
	 */
	expect_ok(bp_checkpoint(test_pool));
	for (int i = 0; i < 2 && operation->shared; i++)
		survivor.handles[i] = open_if_there((char)('a' + i));

	pid_t victim = start_victim(false);

	if (operation->raises)
		survivor.statistic = stat_of(operation->raises);
	if (operation->meanwhile)
		operation->meanwhile();
	return victim;
}

/* Restores the pool's size. All memory is given back, except the tables of the largest size. */
static void undo_resize(void)
{
	const struct geometry *geometry = &test_pool->seg.geometry;
	uint64_t tables = segment_footprint(geometry, most_buffers()) -
			  segment_footprint(geometry, buffers()) -
			  (most_buffers() - buffers()) * PAGE;

	expect_eq(stat_of("buffers"), operation->resized);
	expect_ok(bp_resize(test_pool, (int64_t)(buffers() * PAGE), 0, NULL, NULL));
	expect_sound(test_pool);
	survivor.segment_bytes += (int64_t)tables;
}

void trial_abandon(void)
{
	detach_test_pool();
	expect_ok(unlink(segment_path(test_pool_name)));
	(void)bp_remove(other_pool_name("new"), BP_FORCE);
}

void trial_end(bool no_leaks)
{
	char folder[PATH_HEAD - sizeof("/flood")];

	survivor_look();
	survivor_audit();
	if (operation->resized)
		undo_resize();
	expect_ok(bp_detach(test_pool));
	test_pool = NULL;
	expect_eq(stored_size(JOURNAL), -ENOENT);
	/*
	 * All undo space must have been given back. Long paths take extra memory, so the check is
	 * left out for them.
	 */
	if (no_leaks && getcwd(folder, sizeof(folder)))
		expect_eq(segment_bytes(), survivor.segment_bytes);
	trial_abandon();
}
