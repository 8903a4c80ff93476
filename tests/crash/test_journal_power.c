/* Tests that a power cut leaves durable files as at one moment, no older than the last sync. */
#include "history.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL "/bufpool.journal"
#define TINY 16
#define SMALLEST_JOURNAL (256 << 10)
#define RANDOM_ACTIONS 250
#define MOST_SEEDS 64 /* To find the outcome that shows a missing sync. */

/* A file is rebuilt whole from the journal until its first checkpoint, so most scripts have one. */
/* clang-format off */
static const struct action puts_script[] = {
	{PUT, A, 0, 0}, {PUT_ALL, A, 1, 0}, {SYNC, A, 0, 0}, {RELOCK, A, 0, 0},
	{PWRITE, B, 100, 2 * PAGE}, {APPEND, B, 0, 0}, {SYNC, B, 0, 0}, {CHECKPOINT, A, 0, 0},
	{OVERWRITE, A, 1, 0}, {PUT_ALL, A, 0, 1}, {CLOSE, A, 0, 0}, {PUT, B, 0, 0},
	{CLOSE, B, 0, 0}, {0}};
static const struct action scans_script[] = {
	{LOAD, A, 0, 10}, {CHECKPOINT, A, 0, 0}, {CHANGE, A, 1, 8}, {LOAD, A, 6, 7}, {0}};
static const struct action eviction_script[] = {
	{LOAD, A, 0, 8}, {LOAD, B, 0, 8}, {CHECKPOINT, A, 0, 0}, {PUT_ALL, A, 3, 3},
	{PUT_ALL, A, 4, 4}, {PUT_ALL, A, 5, 5}, {PUT_ALL, A, 6, 6}, {PUT_ALL, A, 7, 7},
	{PUT_ALL, A, 8, 8}, {PUT_ALL, A, 9, 9}, {PUT_ALL, A, 0, 0}, {PUT_ALL, A, 1, 1},
	{PUT_ALL, A, 2, 2}, {0}};
static const struct action lengths_script[] = {
	{LOAD, A, 0, 4}, {CHECKPOINT, A, 0, 0}, {PUT, A, 3, 0}, {TRUNCATE, A, PAGE + 700, 0},
	{PUT, A, 1, 0}, {EXTEND, A, 3 * PAGE + 9, 0}, {SYNC, A, 0, 0}, {OVERWRITE, A, 3, 0},
	{EXTEND, A, 4 * PAGE + 9, 0}, {LOAD, A, 4, 2}, {CHECKPOINT, A, 0, 0},
	{TRUNCATE, A, 0, 0}, {APPEND, A, 0, 0}, {TRUNCATE, A, 5 * PAGE, 0}, {CLOSE, A, 0, 0}, {0}};
static const struct action names_script[] = {
	{PUT_ALL, A, 0, 0}, {CHECKPOINT, A, 0, 0}, {PUT_ALL, A, 0, 0},
	{RENAME, B, 0, 0}, {PUT, B, 0, 0}, {PUT, C, 1, 0}, {RENAME, B, 0, 0}, {PUT, C, 0, 0},
	{SYNC, A, 0, 0}, {PUT, A, 0, 0}, {UNLINK, C, 0, 0}, {OPEN, C, 0, 0}, {PUT, A, 1, 0},
	{SYNC, A, 0, 0}, {PUT, A, 0, 0}, {PUT, B, 0, 0}, {SYNC, B, 0, 0}, {0}};
static const struct action plain_script[] = {
	{PUT, B, 0, 0}, {PLAIN, B, 0, 1}, {PUT_ALL, A, 0, 0}, {PLAIN, B, 0, 1}, {PUT, B, 1, 0},
	{PLAIN, B, 0, 0}, {PUT, B, 1, 0}, {SYNC, B, 0, 0}, {0}};
static const struct action checkpoints_script[] = {
	{PUT_ALL, A, 0, 0}, {CHECKPOINT, A, 0, 0}, {CHECKPOINT, A, 0, 0}, {PUT_ALL, A, 0, 1},
	{CHECKPOINT, A, 0, 0}, {PUT, A, 0, 0}, {SYNC, A, 0, 0}, {0}};
static const struct action full_script[] = {
	{LOAD, A, 0, 48}, {LOAD, B, 0, 48}, {CHANGE, A, 0, 48}, {SYNC, A, 0, 0}, {0}};
/* The segment goes after a frame that is not synced, after a rename, and between two calls. */
static const struct action losses_script[] = {
	{PUT_ALL, A, 0, 0}, {CHECKPOINT, A, 0, 0}, {PUT_ALL, A, 0, 0}, {LOSE, A, POWER_WRITE, 1},
	{SYNC, A, 0, 0}, {PUT_ALL, B, 0, 0}, {LOSE, A, POWER_RENAME, 1}, {RENAME, B, 0, 0},
	{PWRITE, C, 0, PAGE}, {SYNC, C, 0, 0}, {LOSE, A, 0, 0}, {PLAIN, C, 0, 1}, {0}};
static const struct action deaths_script[] = {
	{PUT_ALL, A, 0, 0}, {DIE, A, POWER_WRITE, 1}, {SYNC, A, 0, 0}, {PUT_ALL, B, 0, 0},
	{DIE, A, POWER_RENAME, 1}, {RENAME, B, 0, 0}, {PUT, C, 1, 0}, {DIE, A, POWER_CREATE, 1},
	{PUT, B, 0, 0}, {PUT, B, 0, 0}, {DIE, A, POWER_SYNC_FILE, 1}, {TRUNCATE, C, 9, 0},
	{DIE, A, POWER_UNLINK, 1}, {UNLINK, B, 0, 0}, {PUT, C, 1, 0}, {SYNC, A, 0, 0}, {0}};
/* clang-format on */

static const struct workload {
	const struct action *script;
	struct setup setup;
} workloads[] = {
	{puts_script, {.buffers = BUFFERS}},
	{scans_script, {.buffers = BUFFERS}},
	{eviction_script, {.buffers = TINY}},
	{lengths_script, {.buffers = BUFFERS}},
	{names_script, {.buffers = BUFFERS}},
	{plain_script, {.buffers = BUFFERS}},
	{checkpoints_script, {.buffers = BUFFERS}},
	{losses_script, {.buffers = BUFFERS}},
	{deaths_script, {.buffers = BUFFERS}},
	{full_script, {.buffers = BUFFERS, .journal_size = SMALLEST_JOURNAL}},
	{puts_script, {.flags = BP_CHECKSUM, .buffers = BUFFERS}},
	{eviction_script, {.flags = BP_CHECKSUM, .buffers = TINY}},
	{lengths_script, {.flags = BP_CHECKSUM, .buffers = BUFFERS}},
	{puts_script, {.flags = BP_DIRECT, .buffers = BUFFERS}},
	{lengths_script, {.flags = BP_DIRECT, .buffers = BUFFERS}},
	{scans_script, {.flags = BP_DIRECT | BP_CHECKSUM, .buffers = TINY}},
};

static void remove_folder(const char *path)
{
	DIR *folder = opendir(path);

	if (folder == NULL)
		return;
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
		if (entry->d_name[0] != '.')
			expect_ok(unlinkat(dirfd(folder), entry->d_name, 0));
	expect_ok(closedir(folder));
	expect_ok(rmdir(path));
}

/* Nothing is recorded in "after", but the recorder spares it the time of real syncs. */
static void use_after(void)
{
	char path[PATH_MAX];

	remove_folder("after");
	expect_ok(mkdir("after", 0700));
	expect(realpath("after", path) != NULL);
	expect_ok(setenv(POWER_FOLDER_VARIABLE, path, 1));
	expect_ok(unsetenv(POWER_LOG_VARIABLE));
}

static const char *judge_cut(const struct history *history, size_t cut, uint64_t seed)
{
	power_cut(&history->record, cut, seed, "after");
	return history_judge(history, cut, "after");
}

static void expect_no_flaw(const char *flaw, size_t cut, uint64_t seed)
{
	if (flaw != NULL)
		fail_at(SITE("a power cut"), "at event %zu with fate %llu: %s", cut,
			(unsigned long long)seed, flaw);
}

/* The first try at a cut loses all that was not synced. */
static uint64_t seed_for(size_t cut, unsigned try)
{
	return try ? (test_seed() << 40) + (cut << 16) +
	try:
		0;
}

START_TEST(a_cut_at_any_event_leaves_one_moment)
{
	if (workloads[_i].setup.flags & BP_DIRECT && !direct_works())
		return;
	const struct history *history = history_run(&workloads[_i].setup, workloads[_i].script);

	use_after();
	for (size_t cut = 0; cut <= history->record.count; cut++)
		for (unsigned try = 0; try < test_rounds(3); try++)
			expect_no_flaw(judge_cut(history, cut, seed_for(cut, try)), cut,
				       seed_for(cut, try));
}
END_TEST

/* Records the recovery from a cut, and cuts that at each event. Returns the number of those. */
static size_t cut_recovery(const struct history *history, size_t cut, uint64_t seed)
{
	remove_folder("first");
	power_watch("first");
	power_cut(&history->record, cut, seed, "first");

	int fd = open("first", O_RDONLY | O_CLOEXEC);

	expect_ok(syncfs(fd));
	expect_ok(close(fd));

	size_t start = power_now();

	expect_no_flaw(history_judge(history, cut, "first"), cut, seed);

	struct power_record record = power_load();

	use_after();
	for (size_t again = start + 1; again <= record.count; again++) {
		power_cut(&record, again, seed + again, "after");
		expect_no_flaw(history_judge(history, cut, "after"), cut, seed);
	}
	power_free(&record);
	return record.count - start;
}

static const int recovered[] = {0, 3, 4, 10};

START_TEST(a_cut_at_any_event_of_a_recovery_leaves_one_moment)
{
	const struct workload *workload = &workloads[recovered[_i]];
	const struct history *history = history_run(&workload->setup, workload->script);
	uint64_t random = test_seed() + _i;
	size_t cuts = 0;

	for (unsigned try = 1; cuts < test_rounds(80); try++) {
		size_t cut = random_below(&random, history->record.count + 1);

		expect(try < test_rounds(200));
		cuts += cut_recovery(history, cut, seed_for(cut, try));
	}
}
END_TEST

static struct action random_action(uint64_t *random)
{
	static const enum call calls[] = {
		PUT,	PUT,	PUT,	PUT_ALL,  PUT_ALL, PUT_ALL, PUT_ALL, OVERWRITE, RELOCK,
		PWRITE, PWRITE, APPEND, APPEND,	  CHANGE,  CHANGE,  LOAD,    LOAD,	EXTEND,
		SYNC,	SYNC,	RENAME, TRUNCATE, UNLINK,  CLOSE,   PLAIN,   DIE};
	enum call call = calls[random_below(random, COUNT_OF(calls))];
	bool not_a = call == PWRITE || call == RENAME || call == UNLINK || call == PLAIN;
	struct action action = {call, not_a + (int)random_below(random, FILES - not_a),
				random_below(random, HISTORY_PAGES / 2),
				random_below(random, HISTORY_PAGES / 2)};

	if (call == PWRITE || call == EXTEND || call == TRUNCATE)
		action.at = random_below(random, HISTORY_PAGES / 2 * PAGE);
	if (call == PWRITE)
		action.count = 1 + random_below(random, 3 * PAGE);
	if (call == PLAIN)
		action.count %= 2;
	if (call == DIE)
		action = (struct action){random_below(random, 4) ? DIE : LOSE, A,
					 random_below(random, 2) ? POWER_WRITE : POWER_SYNC_FILE,
					 1 + random_below(random, 8)};
	return action;
}

static const struct setup setups[] = {
	{0, BUFFERS, SMALLEST_JOURNAL, false},
	{BP_CHECKSUM, TINY, SMALLEST_JOURNAL, false},
	{BP_DIRECT, 2 * TINY, 0, false},
	{0, 2 * TINY, SMALLEST_JOURNAL, true},
};

START_TEST(random_cuts_of_random_work_with_deaths_leave_one_moment)
{
	static struct action script[RANDOM_ACTIONS + 1];
	uint64_t random = (test_seed() * 1000) + _i;

	if (setups[_i].flags & BP_DIRECT && !direct_works())
		return;
	for (unsigned round = 0; round < test_rounds(1); round++) {
		for (int i = 0; i < RANDOM_ACTIONS; i++)
			script[i] = random_action(&random);

		struct history *history = history_run(&setups[_i], script);

		use_after();
		for (unsigned try = 0; try < 60; try++) {
			size_t cut = random_below(&random, history->record.count + 1);
			uint64_t seed = seed_for(cut, try % 4);

			expect_no_flaw(judge_cut(history, cut, seed), cut, seed);
		}
		power_free(&history->record);
	}
}
END_TEST

enum target {
	NO_SYNC,
	FRAMES,
	BEFORE_NAME,   /* Frames, just before a name changes. */
	BEFORE_HEADER, /* Frames, just before the header is written. */
	HEADER,
	DATA,
	FOLDER,
	REMOVAL, /* The folder, just after the journal's unlink. */
	TARGETS
};

static bool writes_header(const struct power_event *event)
{
	return event->kind == POWER_WRITE && event->offset == 0 &&
	       strcmp(event->name, JOURNAL) == 0;
}

static enum target target_of(const struct power_step *step)
{
	const struct power_event *event = step->event;

	if (event->kind != POWER_SYNC_FILE && event->kind != POWER_SYNC_FOLDER)
		return NO_SYNC;
	const struct power_event *before = step[-1].event;
	const struct power_event *after = step[1].event ? step[1].event : event;

	if (event->kind == POWER_SYNC_FOLDER)
		return before->kind == POWER_UNLINK && strcmp(before->name, JOURNAL) == 0 ? REMOVAL
											  : FOLDER;
	if (strcmp(event->name, JOURNAL) != 0)
		return DATA;
	if (writes_header(before))
		return HEADER;
	if (after->kind >= POWER_CREATE && after->kind <= POWER_UNLINK &&
	    strcmp(after->name, JOURNAL) != 0)
		return BEFORE_NAME;
	return writes_header(after) ? BEFORE_HEADER : FRAMES;
}

/*
 * A kind of sync is what it stores, and the call that makes it. BEFORE_HEADER is not here: its
 * frames only repeat what the files hold, unless another process changes them during the
 * checkpoint.
 */
static const struct omission {
	const struct action *script;
	enum call call;
	enum target target;
} omissions[] = {
	{puts_script, OPEN, HEADER},
	{puts_script, OPEN, FOLDER},
	{plain_script, OPEN, DATA},
	{names_script, OPEN, FRAMES},
	{puts_script, SYNC, FRAMES},
	{eviction_script, PUT_ALL, FRAMES},
	{scans_script, LOAD, FRAMES},
	{scans_script, CHANGE, FRAMES},
	{lengths_script, TRUNCATE, FRAMES},
	{names_script, OPEN, BEFORE_NAME},
	{names_script, RENAME, BEFORE_NAME},
	{names_script, RENAME, FRAMES},
	{names_script, RENAME, FOLDER},
	{names_script, UNLINK, BEFORE_NAME},
	{names_script, UNLINK, FRAMES},
	{names_script, UNLINK, FOLDER},
	{checkpoints_script, CHECKPOINT, FRAMES},
	{checkpoints_script, CHECKPOINT, DATA},
	{checkpoints_script, CHECKPOINT, HEADER},
	{full_script, LOAD, DATA},
	{plain_script, CLOSE, DATA},
	{plain_script, CLOSE, FRAMES},
	{losses_script, RECOVER, FRAMES},
	{losses_script, RECOVER, FOLDER},
	{losses_script, RECOVER, DATA},
	{losses_script, RECOVER, REMOVAL},
};

START_TEST(leaving_out_any_kind_of_sync_is_caught)
{
	const struct omission *omission = &omissions[_i];
	const struct workload *workload = workloads;

	while (workload->script != omission->script)
		workload++;

	struct history *history = history_run(&workload->setup, workload->script);
	struct power_record *record = &history->record;
	size_t first = SIZE_MAX;

	for (size_t i = record->count; i-- > 0;)
		if (target_of(&record->steps[i]) == omission->target &&
		    history_call_at(history, i) == omission->call) {
			record->steps[i].ignored = true;
			first = i;
		}
	expect(first != SIZE_MAX);
	power_note_syncs(record);
	use_after();
	for (unsigned try = 0; try < MOST_SEEDS; try++)
		for (size_t cut = first + 1; cut <= record->count; cut++)
			if (judge_cut(history, cut, seed_for(cut, try)) != NULL)
				return;
	fail_at(SITE("a missing sync"), "does no harm");
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, a_cut_at_any_event_leaves_one_moment, workloads);
	add_table_test(tests, a_cut_at_any_event_of_a_recovery_leaves_one_moment, recovered);
	add_table_test(tests, random_cuts_of_random_work_with_deaths_leave_one_moment, setups);
	add_table_test(tests, leaving_out_any_kind_of_sync_is_caught, omissions);
}
