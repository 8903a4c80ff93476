/* Tests what becomes of a killed worker's pages and of its file's length. */
#include "tests/lib/kernel/calls.h"

#include "lib/base/session.h"
#include "shm/lock/undo.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGES 4
#define DIRTY 3
#define RESTORED 7U
#define HOUR 3600

static void put_and_pause(void *unused)
{
	(void)unused;
	change_pages(open_file("data", BP_RDWR), 0, DIRTY, CHANGED);
	child_pause();
}

static void kill_a_worker(void)
{
	make_file("data", PAGES * PAGE, ORIGINAL);
	run_and_kill(put_and_pause, NULL);
}

/* The time is given, since a plain touch might fall into the tick of the last write. */
static void shift_mtime(int seconds)
{
	struct stat status;

	expect_ok(stat("data", &status));
	status.st_mtim.tv_sec += seconds;
	expect_ok(utimensat(AT_FDCWD, "data", (struct timespec[]){status.st_atim, status.st_mtim},
			    0));
}

static void expect_choice(void)
{
	expect_message("wait for it: 3");
	expect_message("bufctl keep");
	expect_message("bufctl discard");
}

static void expect_doubt(unsigned stored_version)
{
	bp_file *file;

	expect_error(bp_checkpoint(test_pool), ESTALE);
	expect_choice();
	expect_error(bp_open(test_pool, "data", BP_RDONLY, &file), ESTALE);
	expect_choice();
	evict_everything();
	expect_eq(info_of("data").doubtful, 1);
	expect_eq(info_of("data").dirty, DIRTY);
	expect_stored("data", 0, PAGES * PAGE, stored_version);
}

static const int shifts[] = {-HOUR, 1, HOUR};

START_TEST(keep_writes_the_pages_of_a_touched_file)
{
	kill_a_worker();
	shift_mtime(shifts[_i]);
	expect_doubt(ORIGINAL);
	expect_eq(bp_keep(test_pool, "data"), DIRTY);
	expect_eq(info_of("data").doubtful, 0);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, DIRTY * PAGE, CHANGED);
	expect_pages(open_file("data", BP_RDWR), DIRTY, 1, ORIGINAL);
}
END_TEST

START_TEST(discard_leaves_a_restored_backup_alone)
{
	kill_a_worker();
	make_file("data", PAGES * PAGE, RESTORED);
	shift_mtime(shifts[_i]);
	expect_doubt(RESTORED);
	expect_eq(bp_discard(test_pool, "data"), DIRTY);
	expect_ok(bp_checkpoint(test_pool));
	expect_pages(open_file("data", BP_RDWR), 0, PAGES, RESTORED);
	expect_stored("data", 0, PAGES * PAGE, RESTORED);
}
END_TEST

START_TEST(pages_never_reach_a_file_of_another_length)
{
	kill_a_worker();
	make_file("data", (PAGES + 1) * PAGE, RESTORED);
	expect_error(bp_keep(test_pool, "data"), ESTALE);
	expect_pages(open_file("data", BP_RDWR), 0, PAGES + 1, RESTORED);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, (PAGES + 1) * PAGE, RESTORED);
}
END_TEST

static void change_mode(void)
{
	expect_ok(chmod("data", 0600));
}

static void add_link(void)
{
	expect_ok(link("data", "link"));
}

static void rename_and_back(void)
{
	expect_ok(rename("data", "away"));
	expect_ok(rename("away", "data"));
}

static void step_clock_back(void)
{
	skew_clock(-HOUR);
}

static void step_clock_forward(void)
{
	skew_clock(HOUR);
}

static void (*const harmless[])(void) = {change_mode, add_link, rename_and_back, step_clock_back,
					 step_clock_forward};

static void expect_pages_kept(void)
{
	bp_file *file = open_file("data", BP_RDWR);

	expect_pages(file, 0, DIRTY, CHANGED);
	expect_ok(bp_sync(file));
	expect_stored("data", 0, DIRTY * PAGE, CHANGED);
}

START_TEST(ordinary_life_raises_no_doubt)
{
	kill_a_worker();
	harmless[_i]();
	expect_error(bp_discard(test_pool, "data"), EEXIST);
	expect_pages_kept();
}
END_TEST

static void die_in_write_back(void *unused)
{
	(void)unused;
	bp_file *file = open_file("data", BP_RDWR);

	change_pages(file, 0, DIRTY, CHANGED);
	pause_after(CALL_PWRITE, 1);
	(void)bp_sync(file);
}

START_TEST(death_in_a_write_back_raises_no_doubt)
{
	make_file("data", PAGES * PAGE, ORIGINAL);
	shift_mtime(-HOUR);
	run_and_kill(die_in_write_back, NULL);
	harmless[_i]();
	expect_pages_kept();
}
END_TEST

static void work_with_skew(void *seconds)
{
	skew_clock(*(const int *)seconds);
	bp_file *file = open_file("data", BP_RDWR);

	change_pages(file, 0, DIRTY, RESTORED);
	expect_ok(bp_sync(file));
	skew_clock(-*(const int *)seconds);
	change_pages(file, 0, DIRTY, CHANGED);
	child_pause();
}

static const int skews[] = {-HOUR, -2, 2, HOUR};

START_TEST(skewed_clock_loses_no_put)
{
	int seconds = skews[_i];

	make_file("data", PAGES * PAGE, ORIGINAL);
	shift_mtime(seconds);
	run_and_kill(work_with_skew, &seconds);
	skew_clock(seconds);
	expect_pages_kept();
}
END_TEST

static void load_and_pause(void *pages)
{
	bp_scan *scan;
	bp_page page;

	expect_ok(bp_scan_open(open_file("data", BP_RDWR | BP_CREATE), 0, BP_TO_END, BP_OVERWRITE,
			       BP_RING_AUTO, &scan));
	for (uint64_t number = 0; number < *(uint64_t *)pages; number++) {
		expect_eq(bp_scan_next(scan, &page), 1);
		fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
	child_pause();
}

static const uint64_t loads[] = {1, 33, 2 * BUFFERS + 1};

START_TEST(killed_load_leaves_just_the_pages_that_it_put)
{
	uint64_t pages = loads[_i];

	run_and_kill(load_and_pause, &pages);
	expect(stored_size("data") <= (int64_t)(pages * PAGE));
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size("data"), pages * PAGE);
	expect_stored("data", 0, pages * PAGE, CHANGED);
	expect_eq(bp_size(open_file("data", BP_RDONLY)), pages * PAGE);
}
END_TEST

struct doomed_write {
	bp_file *file;
	unsigned nth;
};

static void die_in_pwrite(void *arg)
{
	const struct doomed_write *doomed = arg;

	pause_after(CALL_PWRITE, doomed->nth);
	write_pattern(doomed->file, PAGES * PAGE, 2 * BUFFERS * PAGE, CHANGED);
}

static const unsigned fatal_writes[] = {1, 2, 5};

START_TEST(append_after_a_killed_pwrite_leaves_no_gap)
{
	bp_file *file = open_pages("data", PAGES);
	bp_file *other = open_pages("other", 4 * BUFFERS);
	bp_page page;

	/* In a pool of dirty pages that are not neighbours, each new page costs a write. */
	for (uint64_t number = 0; number < 4 * BUFFERS; number += 2)
		change_pages(other, number, 1, CHANGED);
	run_and_kill(die_in_pwrite, &(struct doomed_write){file, fatal_writes[_i]});
	uint64_t pages = (uint64_t)bp_size(file) / PAGE;

	expect_ok(bp_append(file, &page));
	expect_eq(page.number, pages);
	fill_page(&page, CHANGED);
	expect_ok(bp_put(&page));
	expect_ok(bp_sync(file));
	expect_eq(stored_size("data"), (pages + 1) * PAGE);
	expect_stored("data", PAGES * PAGE, (pages + 1 - PAGES) * PAGE, CHANGED);
}
END_TEST

static void put_past_the_end(void *mode)
{
	bp_page page;

	expect_ok(bp_get(open_file("data", BP_RDWR), 1, *(unsigned *)mode, &page));
	if (*(unsigned *)mode == BP_EDIT)
		expect_ok(bp_edit(&page, 200, 100));
	fill_pattern((char *)page.data + 200, PAGE + 200, 50, CHANGED);
	expect_ok(bp_put(&page));
	child_pause();
}

static const unsigned changing_modes[] = {BP_WRITE, BP_EDIT};

START_TEST(bytes_put_past_the_end_outlive_their_writer)
{
	unsigned mode = changing_modes[_i];

	make_file("data", PAGE + 100, ORIGINAL);
	run_and_kill(put_past_the_end, &mode);
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size("data"), PAGE + (mode == BP_EDIT ? 300 : 250));
	expect_stored("data", 0, PAGE + 100, ORIGINAL);
	expect_stored("data", PAGE + 200, 50, CHANGED);
}
END_TEST

static void pause_in_growth(void *unused)
{
	(void)unused;
	bp_file *file = open_file("data", BP_RDWR);

	pause_after(CALL_FALLOCATE, 1);
	write_pattern(file, (PAGES + 2) * PAGE, PAGE, CHANGED);
	child_pause();
}

static void die_in_a_write_past_the_end(void *unused)
{
	(void)unused;
	bp_file *file = open_file("data", BP_RDWR);

	write_pattern(file, PAGES * PAGE, PAGE, CHANGED);
	pause_after(CALL_PWRITE, 1);
	(void)bp_sync(file);
}

START_TEST(death_in_a_write_past_the_end_loses_no_page_of_another_writer)
{
	make_file("data", PAGES * PAGE, ORIGINAL);
	struct child writer = child_start_paused(pause_in_growth, NULL);

	run_and_kill(die_in_a_write_past_the_end, NULL);
	expect_eq(stored_size("data"), (PAGES + 1) * PAGE);
	/* Reading the statistics repairs after the dead process while the writer is still in its
	 * call. */
	(void)stat_of("dirty");
	child_resume(&writer);
	child_await(&writer);
	child_kill(&writer);

	bp_file *file = open_file("data", BP_RDWR);

	expect_eq(bp_size(file), (PAGES + 3) * PAGE);
	expect_pages(file, PAGES, 1, CHANGED);
	expect_pages(file, PAGES + 2, 1, CHANGED);
}
END_TEST

struct race {
	atomic_bool opening;
	atomic_bool checkpointed;
	int result;
};

static void *checkpoint_when_told(void *arg)
{
	struct race *race = arg;

	while (!race->opening)
		sched_yield();
	/* The checkpoint may refuse the pages, or give up waiting for the open. */
	expect_ok(bp_set_timeout(test_pool, 100));
	race->result = bp_checkpoint(test_pool);
	race->checkpointed = true;
	return NULL;
}

static void open_beside_a_checkpoint(void *race)
{
	pthread_t thread = thread_start(checkpoint_when_told, race);

	/* An open looks for other pools before it judges the file. */
	pause_after(CALL_OPENDIR, 1);
	expect_pages(open_file("data", BP_RDWR), 0, PAGES + 1, RESTORED);
	thread_join(thread);
}

START_TEST(checkpoint_during_an_open_leaves_a_rewritten_file_alone)
{
	struct race *race = shared_memory(sizeof(*race));

	kill_a_worker();
	make_file("data", (PAGES + 1) * PAGE, RESTORED);
	struct child child = child_start_paused(open_beside_a_checkpoint, race);

	race->opening = true;
	while (!race->checkpointed)
		sched_yield();
	expect_stored("data", 0, (PAGES + 1) * PAGE, RESTORED);
	expect(race->result == -ESTALE || race->result == -ETIMEDOUT);
	child_finish(&child);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, (PAGES + 1) * PAGE, RESTORED);
}
END_TEST

static const struct dead_cut {
	uint64_t dirty_pages;
	uint64_t copied_bytes;
	bool checkpoint;
} dead_cuts[] = {
	{0, 2 * PAGES *PAGE, false}, {0, 2 * PAGES *PAGE, true}, {1, 2 * PAGES *PAGE, false},
	{1, 2 * PAGES *PAGE, true},  {0, 3 * PAGE, false},	 {0, PAGES *PAGE, false},
};

static void die_in_a_cut(void *dirty_pages)
{
	bp_file *file = open_file("data", BP_RDWR);

	change_pages(file, 0, *(uint64_t *)dirty_pages, CHANGED);
	pause_after(CALL_FTRUNCATE, 1);
	(void)bp_truncate(file, 2 * PAGE);
}

START_TEST(killed_cut_spares_a_file_that_was_copied_over_it)
{
	struct dead_cut cut = dead_cuts[_i];

	make_file("data", PAGES * PAGE, ORIGINAL);
	run_and_kill(die_in_a_cut, &cut.dirty_pages);
	expect_eq(stored_size("data"), 2 * PAGE);
	make_file("data", cut.copied_bytes, RESTORED);
	if (cut.checkpoint) {
		int err = bp_checkpoint(test_pool);

		expect(err == -ESTALE || (err == 0 && !cut.dirty_pages));
		expect_eq(stored_size("data"), cut.copied_bytes);
	}
	bp_file *file = open_file("data", BP_RDWR);

	expect_eq(bp_size(file), cut.copied_bytes);
	expect_read(file, 0, cut.copied_bytes, RESTORED);
	expect_ok(bp_close(file));
	expect_eq(stored_size("data"), cut.copied_bytes);
	expect_stored("data", 0, cut.copied_bytes, RESTORED);
}
END_TEST

#define CUT_TO (PAGE + 100)

static void pause_in_a_miss(void)
{
	/* An idle process yields to the cutter as soon as it lets go of the page. */
	expect_ok(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}));
	pause_after(CALL_PWRITE, 1);
	pause_before(CALL_PREAD);
}

static void get_the_last_page(void *file)
{
	bp_page page;

	pause_in_a_miss();
	expect_ok(bp_get(file, 1, BP_READ, &page));
	expect_pattern(page.data, PAGE, CUT_TO - PAGE, ORIGINAL);
	expect_pattern((char *)page.data + CUT_TO - PAGE, CUT_TO, 2 * PAGE - CUT_TO, ZEROS);
	expect_ok(bp_put(&page));
}

static void prefetch_the_last_page(void *file)
{
	pause_in_a_miss();
	expect(bp_prefetch(file, 1, 1) >= 0);
}

static void (*const readers[])(void *) = {get_the_last_page, prefetch_the_last_page};

static void cut_within_a_page(void *file)
{
	pause_before(CALL_FTRUNCATE);
	expect_ok(bp_truncate(file, CUT_TO));
}

START_TEST(read_that_a_finished_cut_made_short_is_no_error)
{
	bp_file *file = open_pages("data", PAGES);
	cpu_set_t one_cpu;

	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	expect_ok(sched_setaffinity(0, sizeof(one_cpu), &one_cpu));
	/* The reader pauses in an eviction, so the cut finds no holder to wait for. */
	change_pages(open_pages("other", BUFFERS), 0, BUFFERS, CHANGED);
	struct child reader = child_start_paused(readers[_i], file);
	struct child cutter = child_start_paused(cut_within_a_page, file);

	/* The reader takes the old length, and reads only when the file has the new one. */
	child_resume(&reader);
	child_await(&reader);
	child_resume(&cutter);
	await_blocked(cutter.pid, 1);
	expect_eq(stored_size("data"), CUT_TO);
	child_finish(&reader);
	child_join(&cutter);
}
END_TEST

static void set_times(time_t access, time_t modification)
{
	expect_ok(utimensat(AT_FDCWD, "data", (struct timespec[]){{access, 0}, {modification, 0}},
			    0));
}

static void open_and_close(void *unused)
{
	(void)unused;
	expect_ok(bp_close(open_file("data", BP_RDONLY)));
}

/* The backup was made by `cp -p`, and no write of the pool's has reached the file since. */
START_TEST(backup_with_the_very_same_time_gets_no_pages)
{
	char byte;

	make_file("data", PAGES * PAGE, ORIGINAL);
	set_times(HOUR, HOUR);
	if (_i)
		child_run(open_and_close, NULL);
	read_stored("data", &byte, 0, 1);

	struct stat status;

	expect_ok(stat("data", &status));
	if (status.st_atime == HOUR) {
		report_skip("the file system keeps no access times");
		return;
	}
	run_and_kill(put_and_pause, NULL);
	touch_file("data");
	make_file("data", PAGES * PAGE, ORIGINAL);
	set_times(HOUR, HOUR);
	expect_doubt(ORIGINAL);
}
END_TEST

START_TEST(time_in_the_future_raises_no_doubt_after_a_death_in_a_write_back)
{
	make_file("data", PAGES * PAGE, ORIGINAL);
	shift_mtime(HOUR);
	run_and_kill(die_in_write_back, NULL);
	/* After a stat, a recent kernel gives the next change a time of its own. */
	expect_eq(stored_size("data"), PAGES * PAGE);
	harmless[_i]();
	expect_pages_kept();
}
END_TEST

static void die_at_the_commit(void *unused)
{
	(void)unused;
	bp_file *file = open_file("data", BP_RDWR);
	struct session *session;
	bp_page page;

	expect_ok(bp_get(file, 0, BP_EDIT, &page));
	expect_ok(bp_edit(&page, 0, 200));
	expect_ok(session_enter(test_pool, &session));
	undo_grow(&session->thread, session->held[0].area, 200);
	undo_commit(&session->thread, 1U << session->held[0].area);
	child_pause();
}

START_TEST(first_open_sees_the_size_of_a_commit_that_the_dead_did_not_finish)
{
	make_file("data", 100, ORIGINAL);
	run_and_kill(die_at_the_commit, NULL);
	expect_eq(bp_size(open_file("data", BP_RDONLY)), 200);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, keep_writes_the_pages_of_a_touched_file, shifts);
	add_table_test(tests, discard_leaves_a_restored_backup_alone, shifts);
	tcase_add_test(tests, pages_never_reach_a_file_of_another_length);
	add_table_test(tests, ordinary_life_raises_no_doubt, harmless);
	add_table_test(tests, death_in_a_write_back_raises_no_doubt, harmless);
	add_table_test(tests, skewed_clock_loses_no_put, skews);
	add_table_test(tests, killed_load_leaves_just_the_pages_that_it_put, loads);
	add_table_test(tests, append_after_a_killed_pwrite_leaves_no_gap, fatal_writes);
	add_table_test(tests, bytes_put_past_the_end_outlive_their_writer, changing_modes);
	tcase_add_test(tests, death_in_a_write_past_the_end_loses_no_page_of_another_writer);
	tcase_add_test(tests, checkpoint_during_an_open_leaves_a_rewritten_file_alone);
	add_table_test(tests, killed_cut_spares_a_file_that_was_copied_over_it, dead_cuts);
	add_table_test(tests, read_that_a_finished_cut_made_short_is_no_error, readers);
	tcase_add_loop_test(tests, backup_with_the_very_same_time_gets_no_pages, 0, 2);
	add_table_test(tests, time_in_the_future_raises_no_doubt_after_a_death_in_a_write_back,
		       harmless);
	tcase_add_test(tests, first_open_sees_the_size_of_a_commit_that_the_dead_did_not_finish);
}
