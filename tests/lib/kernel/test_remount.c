/* Tests file systems that are mounted anew while the pool has unsynced changes of dead workers. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/thin_file.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define JOURNAL "fs/db/bufpool.journal"
#define SHUT_DOWN _IOR('X', 125, uint32_t) /* EXT4_IOC_SHUTDOWN. */
#define WITHOUT_FLUSH 2
#define MAX_FILES 8

static void expect_puts_stored(void)
{
	forget_cached(DATA);
	expect_stored(DATA, 0, (PAGES - 1) * PAGE, CHANGED);
	expect_stored(DATA, (PAGES - 1) * PAGE, PAGE, ZEROS);
}

static void by_reader(void)
{
	expect_pages(open_file(DATA, BP_RDONLY), 0, PAGES - 1, CHANGED);
}

static void by_writer(void)
{
	expect_pages(open_file(DATA, BP_RDWR | BP_DURABLE), 0, PAGES - 1, CHANGED);
}

static void by_checkpoint(void)
{
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size(JOURNAL), -ENOENT);
}

static void by_neighbour(void)
{
	bp_file *file = open_file("fs/db/b", BP_RDWR | BP_CREATE | BP_DURABLE);

	expect_ok(bp_set(test_pool, "journal_size", 1 << 20));
	for (unsigned version = 1; stat_of("journal_checkpoints") == 0; version++)
		write_pattern(file, 0, PAGE, version);
}

static void by_rename(void)
{
	expect_ok(bp_rename(test_pool, DATA, "fs/a"));
	expect_ok(bp_rename(test_pool, "fs/a", DATA));
}

static void by_full_table(void)
{
	for (int i = 0; i < MAX_FILES - 1; i++) {
		char path[32];

		(void)snprintf(path, sizeof(path), "other%d", i);
		open_file(path, BP_RDWR | BP_CREATE);
	}
}

static void (*const finders[])(void) = {by_reader,    by_writer, by_checkpoint,
					by_neighbour, by_rename, by_full_table};

START_TEST(remount_costs_a_durable_file_nothing)
{
	replace_pool((struct bp_config){.max_files = MAX_FILES});
	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();
	expect_stored(DATA, 0, PAGES * PAGE, ZEROS);
	finders[_i]();
	expect_puts_stored();
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static const struct moment {
	enum call call;
	unsigned nth;
} moments[] = {{CALL_FDATASYNC, 1}, {CALL_PWRITE, 1}, {CALL_FTRUNCATE, 1}, {CALL_FDATASYNC, 2}};

static void pause_in_replay(void *moment)
{
	test_pool = attach_again();
	pause_after(((struct moment *)moment)->call, ((struct moment *)moment)->nth);
	by_reader();
}

START_TEST(killed_replay_needs_no_operator)
{
	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();
	run_and_kill(pause_in_replay, (void *)&moments[_i / 2]);
	(_i % 2 ? by_reader : by_checkpoint)();
	expect_puts_stored();
}
END_TEST

START_TEST(open_fails_while_the_disk_does)
{
	bp_file *file;

	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();
	fill_disk();
	expect_disk_error(bp_open(test_pool, DATA, BP_RDONLY, &file));
	free_disk();
	by_reader();
	by_checkpoint();
}
END_TEST

static void append_and_evict(void *flags)
{
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR | *(unsigned *)flags);

	write_pattern(file, PAGES * PAGE, PAGES * PAGE, CHANGED);
	if (*(unsigned *)flags & BP_DURABLE)
		expect_ok(bp_sync(file));
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
}

/* A crash takes this file system back to its last commit, with the lengths and times of then. */
static bool make_journalled(void)
{
	if (!mount_ext4(16 << 20))
		return false;
	expect_ok(mount(NULL, "fs", NULL, MS_REMOUNT, "commit=600"));
	expect_ok(mkdir("fs/db", 0755));
	make_file(DATA, PAGES * PAGE, ZEROS);
	return true;
}

static void shut_down(void)
{
	int fd = open("fs", O_RDONLY | O_CLOEXEC);

	expect_ok(ioctl(fd, SHUT_DOWN, &(uint32_t){WITHOUT_FLUSH}));
	expect_ok(close(fd));
}

/* The file comes back as short as it was, which could pass for an outsider's cut. */
static bool crash_after_append(unsigned flags)
{
	if (!make_thin())
		return false;
	child_run(append_and_evict, &flags);
	shut_down();
	remount_image();
	expect_eq(stored_size(DATA), PAGES * PAGE);
	return true;
}

START_TEST(crash_of_the_file_system_costs_a_durable_file_nothing)
{
	if (!crash_after_append(BP_DURABLE))
		return;
	if (_i)
		by_checkpoint();
	expect_pages(open_file(DATA, BP_RDONLY), PAGES, PAGES, CHANGED);
}
END_TEST

START_TEST(crash_of_the_file_system_fails_the_sync_of_a_plain_file)
{
	if (!crash_after_append(0))
		return;
	expect_error(_i ? bp_checkpoint(test_pool) : bp_sync(open_file(DATA, BP_RDWR)), EIO);
	expect_eq(bp_clear_error(test_pool, DATA), EIO);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void append_after_an_error(void *unused)
{
	(void)unused;
	put_and_evict(&(unsigned){BP_DURABLE});
	lose_writes(DATA);
	expect_disk_error(bp_checkpoint(test_pool));
	write_pattern(open_file(DATA, BP_RDWR | BP_DURABLE), PAGES * PAGE, PAGES * PAGE, CHANGED);
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
}

START_TEST(error_from_before_a_crash_can_be_cleared)
{
	if (!make_thin())
		return;
	child_run(append_after_an_error, NULL);
	shut_down();
	remount_image();
	expect_eq(stored_size(DATA), PAGES * PAGE);
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_pages(open_file(DATA, BP_RDONLY), PAGES, PAGES, CHANGED);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void change_and_cut(void *unused)
{
	(void)unused;
	put_and_evict(&(unsigned){BP_DURABLE});

	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);

	expect_ok(bp_truncate(file, PAGE));
	expect_ok(bp_sync(file));
}

START_TEST(cut_that_a_crash_has_lost_outlasts_a_killed_replay)
{
	if (!make_journalled())
		return;
	child_run(change_and_cut, NULL);
	shut_down();
	remount_image();
	expect_eq(stored_size(DATA), PAGES * PAGE);
	run_and_kill(pause_in_replay, (void *)&moments[1]);

	bp_file *file = open_file(DATA, BP_RDONLY);

	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

static void await_tick(void)
{
	struct stat before;
	struct stat now;

	make_file("fs/clock", 0, ZEROS);
	expect_ok(stat("fs/clock", &before));
	do {
		expect_ok(usleep(10000));
		expect_ok(chmod("fs/clock", 0600));
		expect_ok(stat("fs/clock", &now));
	} while (now.st_ctime == before.st_ctime && now.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
}

static void set_read_only(bool on)
{
	expect_ok(mount(NULL, "fs", NULL, MS_REMOUNT | MS_BIND | (on ? MS_RDONLY : 0), NULL));
}

static void drop_right_of_owners(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2];

	expect_ok(syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~(1U << CAP_FOWNER);
	expect_ok(syscall(SYS_capset, &header, sets));
}

static void append_without_a_mark(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	expect_ok(chown(DATA, NOBODY, NOBODY));
	drop_right_of_owners();

	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);

	write_pattern(file, PAGES * PAGE, PAGES * PAGE, CHANGED);
	expect_ok(bp_sync(file));
	await_tick();
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
}

START_TEST(crash_costs_a_writer_who_can_leave_no_mark_nothing)
{
	bp_file *file;

	if (!make_journalled())
		return;
	child_run(append_without_a_mark, NULL);
	shut_down();
	remount_image();
	expect_eq(stored_size(DATA), PAGES * PAGE);
	set_read_only(true);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), EROFS);
	set_read_only(false);
	expect_pages(open_file(DATA, BP_RDONLY), PAGES, PAGES, CHANGED);
}
END_TEST

START_TEST(change_of_times_after_a_loss_asks_for_a_choice)
{
	bp_file *file;

	if (!(_i ? crash_after_append(BP_DURABLE) : lose_puts_of_the_dead(BP_DURABLE)))
		return;
	remount_image();
	await_tick();
	if (_i)
		expect_ok(chmod(DATA, 0600));
	else
		touch_file(DATA);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_message("bufctl keep");
	expect_error(bp_checkpoint(test_pool), ESTALE);
	expect(info_of("a").doubtful);
	expect_ok(bp_keep(test_pool, DATA));
	expect(!info_of("a").doubtful);
	expect_pages(open_file(DATA, BP_RDONLY), _i ? PAGES : 0, PAGES - 1, CHANGED);
}
END_TEST

static void put_unsynced_and_evict(void *flags)
{
	put_and_evict(flags);
	change_pages(open_file(DATA, BP_RDWR | *(unsigned *)flags), 0, 1, 3);
	expect_pages(open_file(DATA, BP_RDONLY), 1, 1, CHANGED);
}

static const unsigned flag_sets[] = {0, BP_DURABLE};

START_TEST(clean_remount_keeps_all_puts_and_the_cache)
{
	if (!make_thin())
		return;
	child_run(put_unsynced_and_evict, (void *)&flag_sets[_i]);
	remount_image();

	bp_file *file = open_file(DATA, BP_RDWR | flag_sets[_i]);
	uint64_t misses = stat_of("misses");

	expect_pages(file, 0, 1, 3);
	expect_pages(file, 1, 1, CHANGED);
	expect_eq(stat_of("misses"), misses);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored(DATA, 0, PAGE, 3);
}
END_TEST

START_TEST(restore_after_a_remount_stays)
{
	if (!make_thin())
		return;
	child_run(put_unsynced_and_evict, (void *)&flag_sets[_i]);
	remount_image();
	make_file(DATA, PAGE, 4);
	touch_file(DATA);
	/* A durable file could have been shortened by a crash, and then touched. */
	if (flag_sets[_i]) {
		expect_error(bp_checkpoint(test_pool), ESTALE);
		expect_eq(bp_discard(test_pool, DATA), 1);
	}

	bp_file *file = open_file(DATA, BP_RDWR | flag_sets[_i]);

	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, 4);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(another_container_needs_no_replay)
{
	if (!make_thin())
		return;
	child_run(put_and_evict, &(unsigned){BP_DURABLE});
	expect(enter_private_mounts());
	set_read_only(true);
	(void)calls_made(CALL_FTRUNCATE);
	by_reader();
	set_read_only(false);
	by_writer();
	/* A replay ends by setting the length. */
	expect_eq(calls_made(CALL_FTRUNCATE), 0);
}
END_TEST

START_TEST(reader_who_cannot_replay_is_refused)
{
	bp_file *file;

	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();
	set_read_only(true);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), EROFS);
	expect_message("bufctl checkpoint");
	/* This one syncs the file all the same, which must not count. */
	expect_error(bp_checkpoint(test_pool), EROFS);
	set_read_only(false);
	by_checkpoint();
	expect_puts_stored();
}
END_TEST

START_TEST(mount_at_another_path_is_replayed_too)
{
	if (!crash_after_append(BP_DURABLE))
		return;
	expect_ok(mkdir("new", 0755));
	expect_ok(mount("fs", "new", NULL, MS_MOVE, NULL));
	expect_pages(open_file("new/db/a", BP_RDWR | BP_DURABLE), PAGES, PAGES, CHANGED);
}
END_TEST

START_TEST(killed_replay_leaves_no_error_once_another_pool_has_recovered)
{
	bp_file *file;

	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();
	run_and_kill(pause_in_replay, (void *)&moments[1]);

	bp_pool *other = other_pool("other");

	expect_ok(bp_open(other, DATA, BP_RDONLY, &file));
	expect_ok(bp_detach(other));
	by_writer();
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

/* Only the checkpoint that the full journal brings about syncs an inode. */
static void fill_journal_and_pause(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("fs/db/b", BP_RDWR | BP_CREATE | BP_DURABLE);

	expect_ok(bp_set(test_pool, "journal_size", 1 << 20));
	(void)calls_made(CALL_FSYNC);
	pause_after(CALL_FSYNC, 1);
	for (unsigned version = 1; !calls_made(CALL_FSYNC); version++)
		write_pattern(file, 0, PAGE, version);
}

static void unmark(void)
{
	int fd = open(DATA, O_RDONLY | O_CLOEXEC);

	expect_ok(fcntl(fd, F_SET_RW_HINT, &(uint64_t){0}));
	expect_ok(close(fd));
}

START_TEST(journal_forgets_nothing_during_a_replay)
{
	if (!make_thin())
		return;
	child_run(put_and_evict, &(unsigned){BP_DURABLE});

	struct child checkpointer = child_start_paused(fill_journal_and_pause, NULL);

	/* The checkpoint has found the mark, which a shortage of memory now takes. */
	unmark();

	struct child replayer = child_start_paused(pause_in_replay, (void *)&moments[2]);

	child_finish(&checkpointer);
	expect_eq(stat_of("journal_checkpoints"), 0);
	child_finish(&replayer);
}
END_TEST

static void write_through_and_cut(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR | BP_WRITE_THROUGH);

	write_pattern(file, 0, PAGE, 3);
	expect_ok(truncate(DATA, PAGE));
	expect_ok(bp_close(file));
}

static void write_after_an_append(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR);

	write_stored(DATA, "x", PAGES * PAGE, 1);
	write_pattern(file, 0, PAGE, 3);
	expect_eq(bp_evict(test_pool, DATA, NULL), 1);
}

static void (*const beside_outsiders[])(void *) = {write_through_and_cut, write_after_an_append};

START_TEST(length_that_an_outsider_gave_is_no_loss)
{
	if (!make_thin())
		return;
	child_run(beside_outsiders[_i], NULL);
	remount_image();
	expect_pages(open_file(DATA, BP_RDONLY), 0, 1, 3);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void write_frames_unsynced(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);
	uint64_t written = stat_of("journal_written_bytes");

	for (unsigned version = 1; stat_of("journal_written_bytes") == written; version++)
		change_pages(file, 0, 1, version);
}

START_TEST(records_that_were_lost_unheard_are_not_called_synced)
{
	if (!make_thin())
		return;
	child_run(write_frames_unsynced, NULL);
	lose_writes(JOURNAL);
	forget_cached(JOURNAL);
	if (_i)
		remount_image();
	expect_error(bp_checkpoint(test_pool), EIO);
	expect(info_of("bufpool.journal").sync_error != 0);
}
END_TEST

START_TEST(pages_wait_for_a_choice_if_the_device_has_changed)
{
	bp_file *file;

	if (!make_thin())
		return;
	child_run(put_unsynced_and_evict, &(unsigned){0});
	remount_image_elsewhere();
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_message("wait for it: 1");
	expect_message("bufctl keep");
	expect_message("bufctl discard");
	expect_eq((_i ? bp_keep : bp_discard)(test_pool, DATA), 1);
	expect_pages(open_file(DATA, BP_RDONLY), 0, 1, _i ? 3 : CHANGED);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored(DATA, 0, PAGE, _i ? 3 : CHANGED);
}
END_TEST

static void die_in_a_write_back(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);

	change_pages(file, 0, PAGES, CHANGED);
	expect_ok(bp_sync(file));
	pause_after(CALL_PWRITE, 1);
	(void)bp_evict(test_pool, DATA, NULL);
}

START_TEST(pages_of_the_dead_never_undo_what_followed_a_recovery)
{
	bp_file *file;

	if (!make_thin())
		return;
	run_and_kill(die_in_a_write_back, NULL);

	bp_pool *other = other_pool("other");

	expect_ok(bp_open(other, DATA, BP_RDWR | BP_DURABLE, &file));
	change_pages(file, 0, PAGES, 3);
	expect_ok(bp_detach(other));
	touch_file(DATA);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_eq(bp_discard(test_pool, DATA), PAGES);
	expect_pages(open_file(DATA, BP_RDONLY), 0, PAGES, 3);
}
END_TEST

static void put_on_the_overlay(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("merged/data", BP_RDWR | BP_DURABLE);

	change_pages(file, 0, PAGES, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
}

START_TEST(error_beneath_an_overlay_costs_a_durable_file_of_the_dead_nothing)
{
	if (!mount_thin_overlay(PAGES))
		return;
	child_run(put_on_the_overlay, NULL);
	lose_writes("merged/data");
	forget_cached("merged/data");
	expect_ok(bp_checkpoint(test_pool));
	forget_cached("merged/data");
	expect_stored("merged/data", 0, PAGES * PAGE, CHANGED);
}
END_TEST

static void tell_of_signal(int number)
{
	(void)number;
	(void)bp_interruptible(2); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe. */
}

static void open_until_signal(void *unused)
{
	bp_file *file;

	(void)unused;
	test_pool = attach_again();
	expect(signal(SIGUSR1, tell_of_signal) != SIG_ERR);
	pause_after(CALL_PWRITE, 1);
	expect_ok(bp_interruptible(1));
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ETIMEDOUT);
	expect_message("a signal");
	expect_eq(bp_interruptible(0), 2);
}

START_TEST(replay_that_a_signal_has_ended_is_made_again)
{
	replace_pool((struct bp_config){.max_files = MAX_FILES});
	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	remount_image();

	struct child opener = child_start_paused(open_until_signal, NULL);

	expect_ok(kill(opener.pid, SIGUSR1));
	child_finish(&opener);
	finders[_i]();
	expect_puts_stored();
}
END_TEST

START_TEST(error_outlasts_a_change_of_the_device)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	expect_disk_error(bp_close(file));
	remount_image_elsewhere();
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_message("a write-back failed");
	expect_eq((_i ? bp_keep : bp_discard)(test_pool, DATA), 0);
	file = open_file(DATA, BP_RDONLY);
	if (_i)
		expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_ok(bp_sync(file));
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, remount_costs_a_durable_file_nothing, finders);
	tcase_add_loop_test(tests, killed_replay_needs_no_operator, 0, 2 * COUNT_OF(moments));
	tcase_add_test(tests, open_fails_while_the_disk_does);
	tcase_add_loop_test(tests, crash_of_the_file_system_costs_a_durable_file_nothing, 0, 2);
	tcase_add_loop_test(tests, crash_of_the_file_system_fails_the_sync_of_a_plain_file, 0, 2);
	tcase_add_test(tests, error_from_before_a_crash_can_be_cleared);
	tcase_add_test(tests, cut_that_a_crash_has_lost_outlasts_a_killed_replay);
	tcase_add_test(tests, crash_costs_a_writer_who_can_leave_no_mark_nothing);
	tcase_add_loop_test(tests, change_of_times_after_a_loss_asks_for_a_choice, 0, 2);
	add_table_test(tests, clean_remount_keeps_all_puts_and_the_cache, flag_sets);
	add_table_test(tests, restore_after_a_remount_stays, flag_sets);
	tcase_add_test(tests, another_container_needs_no_replay);
	tcase_add_test(tests, reader_who_cannot_replay_is_refused);
	tcase_add_test(tests, mount_at_another_path_is_replayed_too);
	tcase_add_test(tests, killed_replay_leaves_no_error_once_another_pool_has_recovered);
	tcase_add_test(tests, journal_forgets_nothing_during_a_replay);
	add_table_test(tests, length_that_an_outsider_gave_is_no_loss, beside_outsiders);
	tcase_add_loop_test(tests, records_that_were_lost_unheard_are_not_called_synced, 0, 2);
	tcase_add_loop_test(tests, pages_wait_for_a_choice_if_the_device_has_changed, 0, 2);
	tcase_add_test(tests, pages_of_the_dead_never_undo_what_followed_a_recovery);
	tcase_add_test(tests, error_beneath_an_overlay_costs_a_durable_file_of_the_dead_nothing);
	add_table_test(tests, replay_that_a_signal_has_ended_is_made_again, finders);
	tcase_add_loop_test(tests, error_outlasts_a_change_of_the_device, 0, 2);
}
