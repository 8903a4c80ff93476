/* Tests that a power cut keeps all that a sync acknowledged and nobody has changed since. */
#include "power_cut.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With this unit, changes share pages and lengths are not whole pages. */
#define UNIT (PAGE * 3 / 8)
#define UNITS 24U
#define UNSURE (-1)
#define STEPS 150

static const char *const names[] = {"a", "b", "sub/c", "sub/d"};
#define NAMES COUNT_OF(names)

/* A view is the file under a name, either as it is in the pool or as promised on the disk. */
struct view {
	int exists;
	int units;
	int versions[UNITS];
};

struct place {
	bp_file *file;
	struct view now;
	struct view promised;
	bp_file *left_by; /* The file whose sync makes this name's absence durable. */
};

static struct place places[NAMES];
static uint64_t random_state;
static unsigned open_flags;

static const char *path_in(const char *folder, const struct place *place)
{
	static char paths[2][32];
	static int turn;

	turn ^= 1;
	(void)snprintf(paths[turn], sizeof(paths[turn]), "%s/%s", folder, names[place - places]);
	return paths[turn];
}

static unsigned pick(unsigned limit)
{
	return random_below(&random_state, limit);
}

static void withdraw_all(struct place *place)
{
	memset(&place->promised, UNSURE, sizeof(place->promised));
	place->left_by = NULL;
}

static void close_place(struct place *place)
{
	for (int i = 0; i < NAMES; i++)
		if (places[i].left_by == place->file)
			places[i].left_by = NULL;
	if (place->file != NULL)
		expect_ok(bp_close(place->file));
	place->file = NULL;
}

static void set_units(struct place *place, int units)
{
	if (units != place->now.units)
		place->promised.units = UNSURE;
	for (int i = units; i < (int)UNITS; i++) {
		place->now.versions[i] = ZEROS;
		place->promised.versions[i] = UNSURE;
	}
	place->now.units = units;
}

static void do_write(struct place *place)
{
	int first = (int)pick(UNITS);
	int end = first + 1 + (int)pick(UNITS - first < 8 ? UNITS - first : 8);
	int version = 1 + (int)pick(250);

	if (end > place->now.units)
		set_units(place, end);
	for (int i = first; i < end; i++) {
		place->now.versions[i] = version;
		place->promised.versions[i] = UNSURE;
	}
	write_pattern(place->file, first * UNIT, (end - first) * UNIT, version);
}

static void do_truncate(struct place *place)
{
	set_units(place, (int)pick(UNITS));
	expect_ok(bp_truncate(place->file, place->now.units * UNIT));
}

static void do_rename(struct place *from)
{
	struct place *to = &places[(from - places + 1 + pick(NAMES - 1)) % NAMES];

	expect_ok(bp_rename(test_pool, path_in("disk", from), path_in("disk", to)));
	close_place(to);
	*to = *from;
	*from = (struct place){0};
	withdraw_all(to);
	withdraw_all(from);
	from->left_by = to->file;
}

static void do_unlink(struct place *place)
{
	expect_ok(bp_unlink(test_pool, path_in("disk", place)));
	close_place(place);
	*place = (struct place){0};
	withdraw_all(place);
}

static void do_reopen(struct place *place)
{
	close_place(place);
	if (!place->now.exists)
		withdraw_all(place);
	place->now.exists = 1;
	place->file = open_file(path_in("disk", place), open_flags);
}

static void do_evict(struct place *place)
{
	child_run(attach_and_evict, place);
}

static void do_sync(struct place *place)
{
	expect_ok(bp_sync(place->file));
}

static void do_checkpoint(struct place *place)
{
	child_run(attach_and_checkpoint, place);
}

static void (*const actions[])(struct place *) = {
	do_write,  do_write,  do_write, do_write, do_truncate, do_truncate, do_rename,	  do_rename,
	do_unlink, do_reopen, do_evict, do_sync,  do_sync,     do_sync,	    do_checkpoint};

/* The promises that hold for the cuts from `first` to `last`. */
struct period {
	size_t first;
	size_t last;
	struct view promised[NAMES];
};

static struct period period_since(size_t first)
{
	struct period period = {.first = first, .last = power_now()};

	for (int i = 0; i < NAMES; i++)
		period.promised[i] = places[i].promised;
	return period;
}

static void promise(struct place *place)
{
	place->promised = place->now;
	for (int i = place->now.units; i < (int)UNITS; i++)
		place->promised.versions[i] = UNSURE;
}

static void take_step(struct period periods[2])
{
	struct place *place = &places[pick(NAMES)];
	void (*action)(struct place *) = place->file ? actions[pick(COUNT_OF(actions))] : do_reopen;
	size_t start = power_now();

	action(place);
	periods[0] = period_since(start);
	for (struct place *other = places; other < places + NAMES; other++)
		if (action == do_checkpoint ||
		    (action == do_sync && (other == place || other->left_by == place->file)))
			promise(other);
	periods[1] = period_since(power_now());
}

static void expect_promises(const struct period *period, size_t cut, uint64_t seed)
{
	for (int i = 0; i < NAMES; i++) {
		const struct view *promised = &period->promised[i];
		const char *path = path_in("after", &places[i]);
		int64_t size = stored_size(path);
		char where[96];

		(void)snprintf(where, sizeof(where), "%s at cut %zu, outage %llu,", path, cut,
			       (unsigned long long)seed);
		if (promised->exists != UNSURE)
			expect_eq_at(SITE(where), size >= 0, promised->exists);
		if (promised->exists != 1)
			continue;
		if (promised->units != UNSURE)
			expect_eq_at(SITE(where), size, (int64_t)(promised->units * UNIT));
		for (int unit = 0; unit < (int)UNITS; unit++)
			if (promised->versions[unit] != UNSURE)
				expect_stored_at(SITE(where), path, unit * UNIT, UNIT,
						 promised->versions[unit]);
	}
}

static const struct {
	unsigned flags;
	uint32_t max_files; /* With few, file entries are reused before their files are synced. */
} setups[] = {{0, 0}, {0, 6}, {BP_WRITE_THROUGH, 0}};

START_TEST(every_cut_keeps_what_was_acknowledged)
{
	static struct period periods[2 * STEPS];
	int setup = _i % COUNT_OF(setups);

	random_state = (test_seed() * 1000) + _i;
	open_flags = BP_RDWR | BP_CREATE | setups[setup].flags;
	replace_pool(
		(struct bp_config){.size_bytes = 16 * PAGE, .max_files = setups[setup].max_files});
	power_watch("disk");
	expect_ok(mkdir("disk/sub", 0700));
	for (int step = 0; step < STEPS; step++)
		take_step(&periods[2 * step]);

	struct power_record record = power_load();
	expect(record.count > STEPS);
	for (const struct period *period = periods; period < periods + COUNT_OF(periods); period++)
		for (size_t cut = period->first; cut <= period->last; cut++) {
			/*
			 * Each cut between two steps is tried twice, once losing all that can be
			 * lost.
			 */
			uint64_t seed = (period - periods) % 2 ? 0 : 1 + pick(UINT_MAX);

			power_cut(&record, cut, seed, "after");
			expect_promises(period, cut, seed);
		}
	power_free(&record);
}
END_TEST

START_TEST(checkpoint_covers_files_that_left_the_table)
{
	char path[] = "disk/a";
	char after[] = "after/a";

	replace_pool((struct bp_config){.max_files = 2});
	power_watch("disk");
	for (; path[5] < 'g'; path[5]++) {
		bp_file *file = open_file(path, BP_RDWR | BP_CREATE);

		write_pattern(file, 0, UNIT, CHANGED);
		expect_ok(bp_close(file));
	}
	expect_ok(bp_checkpoint(test_pool));

	struct power_record record = power_load();
	power_cut(&record, record.count, 0, "after");
	for (; after[6] < 'g'; after[6]++)
		expect_stored(after, 0, UNIT, CHANGED);
	power_free(&record);
}
END_TEST

START_TEST(renamed_file_keeps_one_of_its_names)
{
	const char *target = _i ? "after/sub/new" : "after/new";

	power_watch("disk");
	expect_ok(mkdir("disk/sub", 0700));
	bp_file *file = open_file("disk/old", BP_RDWR | BP_CREATE);
	write_pattern(file, 0, UNIT, CHANGED);
	expect_ok(bp_sync(file));
	expect_ok(bp_rename(test_pool, "disk/old", _i ? "disk/sub/new" : "disk/new"));

	struct power_record record = power_load();
	for (uint64_t seed = 0; seed < 16; seed++) {
		power_cut(&record, record.count, seed, "after");
		expect_stored(stored_size(target) < 0 ? "after/old" : target, 0, UNIT, CHANGED);
	}
	power_free(&record);
}
END_TEST

#define SYNCERS 4
#define SYNCS 40

struct race {
	bp_file *file;
	atomic_uint started;
	size_t acknowledged[SYNCERS][SYNCS];
};

static void change_and_sync(void *arg)
{
	struct race *race = arg;
	unsigned own = race->started++;

	for (unsigned round = 0; round < SYNCS; round++) {
		change_pages(race->file, 4 * own, 4, round + 1);
		expect_ok(round % 4 == own ? bp_checkpoint(test_pool) : bp_sync(race->file));
		race->acknowledged[own][round] = power_now();
	}
}

static void evict_for_ever(void *arg)
{
	const struct race *race = arg;

	for (;;)
		expect_pages(race->file, 4 * SYNCERS, 32, ZEROS);
}

/* An fsync that began before a page was written does not cover it, whoever wrote the page. */
START_TEST(syncs_race_with_each_other_and_with_evictions)
{
	struct race *race = shared_memory(sizeof(*race));
	struct child syncers[SYNCERS];

	use_pool_of(24);
	power_watch("disk");
	race->file = open_file("disk/data", BP_RDWR | BP_CREATE);
	expect_ok(bp_truncate(race->file, (4 * SYNCERS + 32) * PAGE));
	struct child evictor = child_start(evict_for_ever, race);
	for (int i = 0; i < SYNCERS; i++)
		syncers[i] = child_start(change_and_sync, race);
	for (int i = 0; i < SYNCERS; i++)
		child_join(&syncers[i]);
	child_kill(&evictor);

	struct power_record record = power_load();
	for (unsigned own = 0; own < SYNCERS; own++)
		for (unsigned round = 0; round < SYNCS; round++) {
			power_cut(&record, race->acknowledged[own][round], 0, "after");
			expect_stored("after/data", 4 * own * PAGE, 4 * PAGE, round + 1);
		}
	power_free(&record);
}
END_TEST

/* This test is the control: the others would also pass on a disk that loses nothing. */
START_TEST(what_was_not_synced_is_lost_kept_or_torn)
{
	char wanted[PAGE];
	char found[PAGE];
	unsigned lost = 0;
	unsigned kept = 0;
	unsigned nameless = 0;

	power_watch("disk");
	bp_file *file = open_file("disk/data", BP_RDWR | BP_CREATE);
	write_pattern(file, 0, PAGE, ORIGINAL);
	expect_ok(bp_sync(file));
	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_close(file));
	expect_ok(bp_close(open_file("disk/new", BP_RDWR | BP_CREATE)));

	struct power_record record = power_load();
	for (uint64_t seed = 0; seed < 64; seed++) {
		power_cut(&record, record.count, seed, "after");
		read_stored("after/data", found, 0, PAGE);
		fill_pattern(wanted, 0, PAGE, ORIGINAL);
		lost += memcmp(found, wanted, PAGE) == 0;
		fill_pattern(wanted, 0, PAGE, CHANGED);
		kept += memcmp(found, wanted, PAGE) == 0;
		nameless += stored_size("after/new") == -ENOENT;
		expect(seed > 0 || (lost == 1 && nameless == 1));
	}
	expect(lost > 1 && kept > 0 && lost + kept < 64);
	expect(nameless > 1 && nameless < 64);
	power_free(&record);
}
END_TEST

static void run_bufctl_checkpoint(void *unused)
{
	(void)unused;
	power_preload();
	expect_ok(execl(build_path("bin/bufctl/bufctl"), "bufctl", "checkpoint", test_pool_name,
			(char *)NULL));
}

START_TEST(checkpoint_by_another_program_is_recorded)
{
	power_watch("disk");
	write_pattern(open_file("disk/data", BP_RDWR | BP_CREATE), 0, PAGE + 1, CHANGED);
	size_t before = power_now();
	child_run(run_bufctl_checkpoint, NULL);

	struct power_record record = power_load();
	power_cut(&record, before, 0, "after");
	expect_eq(stored_size("after/data"), -ENOENT);
	power_cut(&record, record.count, 0, "after");
	expect_eq(stored_size("after/data"), PAGE + 1);
	expect_stored("after/data", 0, PAGE + 1, CHANGED);
	power_free(&record);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, what_was_not_synced_is_lost_kept_or_torn);
	tcase_add_loop_test(tests, every_cut_keeps_what_was_acknowledged, 0,
			    (int)test_rounds(2 * COUNT_OF(setups)));
	tcase_add_test(tests, checkpoint_covers_files_that_left_the_table);
	tcase_add_loop_test(tests, renamed_file_keeps_one_of_its_names, 0, 2);
	tcase_add_test(tests, syncs_race_with_each_other_and_with_evictions);
	tcase_add_test(tests, checkpoint_by_another_program_is_recorded);
}
