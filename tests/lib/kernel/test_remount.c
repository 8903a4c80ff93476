/* Tests file systems that are mounted anew while the pool has unsynced changes of dead workers. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/thin_file.h"

#include "lib/os/inode.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL "fs/db/bufpool.journal"
#define SHUT_DOWN _IOR('X', 125, uint32_t) /* EXT4_IOC_SHUTDOWN. */
#define WITHOUT_FLUSH 2
#define MAX_FILES 8

static bool kernel_tells_mounts_apart(void)
{
	struct inode_state state;

	expect_ok(close(inode_look(test_pool, ".", 0, &state)));
	if (!state.mount)
		report_skip("Linux is older than 6.8");
	return state.mount;
}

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
		char path[16];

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
} moments[] = {{CALL_FDATASYNC, 1}, {CALL_PWRITE, 1}, {CALL_FTRUNCATE, 1}, {CALL_SYNCFS, 1}};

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

/* The file comes back as short as it was, which could pass for an outsider's cut. */
static bool crash_after_append(unsigned flags)
{
	if (!kernel_tells_mounts_apart() || !make_thin())
		return false;
	child_run(append_and_evict, &flags);

	int fd = open("fs", O_RDONLY | O_CLOEXEC);

	expect_ok(ioctl(fd, SHUT_DOWN, &(uint32_t){WITHOUT_FLUSH}));
	expect_ok(close(fd));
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

static void put_unsynced_and_evict(void *flags)
{
	put_and_evict(flags);
	change_pages(open_file(DATA, BP_RDWR | *(unsigned *)flags), 0, 1, 3);
	expect_pages(open_file(DATA, BP_RDONLY), 1, 1, CHANGED);
}

static const unsigned flag_sets[] = {0, BP_DURABLE};

START_TEST(another_namespace_keeps_all_puts_and_the_cache)
{
	if (!make_thin())
		return;
	child_run(put_unsynced_and_evict, (void *)&flag_sets[_i]);
	expect(enter_private_mounts());

	bp_file *file = open_file(DATA, BP_RDWR | flag_sets[_i]);
	uint64_t misses = stat_of("misses");

	expect_pages(file, 0, 1, 3);
	expect_pages(file, 1, 1, CHANGED);
	expect_eq(stat_of("misses"), misses);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored(DATA, 0, PAGE, 3);
}
END_TEST

START_TEST(restore_in_another_namespace_stays)
{
	if (!make_thin())
		return;
	child_run(put_unsynced_and_evict, (void *)&flag_sets[_i]);
	make_file(DATA, PAGE, 4);
	touch_file(DATA);
	expect(enter_private_mounts());

	bp_file *file = open_file(DATA, BP_RDWR | flag_sets[_i]);

	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, 4);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(same_mount_needs_no_replay)
{
	if (!kernel_tells_mounts_apart() || !make_thin())
		return;
	child_run(put_and_evict, &(unsigned){BP_DURABLE});
	(void)calls_made(CALL_PWRITE);
	by_writer();
	expect_eq(calls_made(CALL_PWRITE), 0);
}
END_TEST

START_TEST(reader_who_cannot_replay_goes_on)
{
	if (!make_thin())
		return;
	child_run(put_and_evict, &(unsigned){BP_DURABLE});
	expect(enter_private_mounts());
	expect_ok(mount(NULL, "fs", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	by_reader();
	expect_ok(mount(NULL, "fs", NULL, MS_REMOUNT | MS_BIND, NULL));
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

void add_tests(TCase *tests)
{
	add_table_test(tests, remount_costs_a_durable_file_nothing, finders);
	tcase_add_loop_test(tests, killed_replay_needs_no_operator, 0, 2 * COUNT_OF(moments));
	tcase_add_test(tests, open_fails_while_the_disk_does);
	tcase_add_loop_test(tests, crash_of_the_file_system_costs_a_durable_file_nothing, 0, 2);
	tcase_add_loop_test(tests, crash_of_the_file_system_fails_the_sync_of_a_plain_file, 0, 2);
	add_table_test(tests, another_namespace_keeps_all_puts_and_the_cache, flag_sets);
	add_table_test(tests, restore_in_another_namespace_stays, flag_sets);
	tcase_add_test(tests, same_mount_needs_no_replay);
	tcase_add_test(tests, reader_who_cannot_replay_goes_on);
	tcase_add_loop_test(tests, records_that_were_lost_unheard_are_not_called_synced, 0, 2);
}
