/* Tests what others may do to a file while an open of it, or of its journal, is under way. */
#include "tests/support/sandbox.h"
#include "tests/support/support.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The steps of an open, in their order. Each has a call that the library makes there first. */
enum step {
	NOWHERE,
	IDENTIFYING,
	GETTING_FD,
	CHECKING_POOLS
};

static enum step hook_step;
static void (*hook)(void);
static bool seek_fails;
static int folder_syncs;

static void run_at(enum step step, void (*run)(void))
{
	hook_step = step;
	hook = run;
}

static void reach(enum step step)
{
	if (hook_step == step) {
		hook_step = NOWHERE;
		hook();
	}
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int name_to_handle_at(int fd, const char *path, struct file_handle *handle, int *mount, int flags)
{
	reach(IDENTIFYING);
	return (int)syscall(SYS_name_to_handle_at, fd, path, handle, mount, flags);
}

off_t lseek(int fd, off_t offset, int whence)
{
	if (whence == SEEK_SET) {
		reach(GETTING_FD);
		if (seek_fails) {
			errno = EIO;
			return -1;
		}
	}
	return syscall(SYS_lseek, fd, offset, whence);
}

int fsync(int fd)
{
	struct stat st;

	folder_syncs += fstat(fd, &st) == 0 && S_ISDIR(st.st_mode);
	return (int)syscall(SYS_fsync, fd);
}

DIR *opendir(const char *path)
{
	reach(CHECKING_POOLS);

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void *open_with_pause(void *unused)
{
	run_at(CHECKING_POOLS, child_pause);
	(void)open_file("data", BP_RDWR);
	return unused;
}

/* With so many handles it takes no lock in the folder, and its thread's slot is no process's. */
static void open_among_many(void *unused)
{
	for (int i = 0; i < 40; i++)
		(void)open_file("filler", BP_RDWR);
	thread_join(thread_start(open_with_pause, unused));
}

START_TEST(other_pool_sees_an_open_under_way)
{
	bp_pool *other = other_pool("other");
	bp_file *file = NULL;

	make_file("data", PAGE, ORIGINAL);
	(void)open_pages("filler", 1);

	struct child child = child_start_paused(open_among_many, NULL);

	expect_error(bp_open(other, "data", BP_RDWR, &file), EBUSY);
	child_finish(&child);
}
END_TEST

static void open_and_hold_the_lock(void *unused)
{
	(void)unused;
	run_at(GETTING_FD, child_pause);
	(void)open_file("data", BP_RDWR);
}

static void change_data(void *unused)
{
	bp_file *file = open_file("data", BP_RDWR);

	(void)unused;
	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_close(file));
}

START_TEST(discard_spares_an_open_under_way)
{
	make_file("data", PAGE, ORIGINAL);

	struct child first = child_start_paused(open_and_hold_the_lock, NULL);
	struct child second = child_start(change_data, NULL);

	await_blocked(second.pid, 1);
	child_stop(&second);
	child_kill(&first);

	int64_t result = bp_discard(test_pool, "data");

	expect_ok(kill(second.pid, SIGCONT));
	child_join(&second);
	expect_stored("data", 0, PAGE, CHANGED);
	expect_eq(result, -EBUSY);
}
END_TEST

static void pause_and_fail(void)
{
	child_pause();
	seek_fails = true;
}

static void fail_to_create(void *unused)
{
	bp_file *file = NULL;

	(void)unused;
	run_at(IDENTIFYING, pause_and_fail);
	expect_error(bp_open(test_pool, "data", BP_RDWR | BP_CREATE, &file), EIO);
}

START_TEST(failed_creation_keeps_what_another_wrote)
{
	struct child creator = child_start_paused(fail_to_create, NULL);

	change_data(NULL);
	child_finish(&creator);
	expect_eq(stored_size("data"), PAGE);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

static void create_with_pause(void *unused)
{
	(void)unused;
	run_at(IDENTIFYING, child_pause);
	(void)open_file("data", BP_RDWR | BP_CREATE);
}

START_TEST(sync_stores_the_name_before_its_creator_returns)
{
	struct child creator = child_start_paused(create_with_pause, NULL);
	bp_file *file = open_file("data", BP_RDWR);

	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(folder_syncs, 1);
	child_finish(&creator);
}
END_TEST

static int locked_fd;

static void lock_data(void)
{
	locked_fd = open("data", O_RDWR);
	expect_ok(fcntl(locked_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}));
}

START_TEST(creation_keeps_a_lock_taken_meanwhile)
{
	struct flock lock = {.l_type = F_WRLCK};

	run_at(IDENTIFYING, lock_data);
	(void)open_file("data", BP_RDWR | BP_CREATE);
	expect_ok(fcntl(locked_fd, F_OFD_GETLK, &lock));
	expect_eq(lock.l_type, F_WRLCK);
}
END_TEST

static void checkpoint_without_proc(void *unused)
{
	if (refuse_call(SYS_getdents64, 0, 0, EPERM))
		attach_and_checkpoint(unused);
	else
		sync_file(open_file("data", BP_RDONLY));
}

/* So it is too when the last holder closes the file just as the checkpoint looks for it. */
START_TEST(checkpoint_does_not_fail_for_a_file_that_is_unlinked_meanwhile)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);

	struct child holder = start_holder(file, 0, BP_WRITE);
	struct child checkpointer = child_start(checkpoint_without_proc, NULL);

	await_blocked(checkpointer.pid, 1);
	expect_ok(bp_unlink(test_pool, "data"));
	child_finish(&holder);
	child_join(&checkpointer);
}
END_TEST

static struct child closer;

static void put_and_close_later(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("data", BP_RDWR | BP_DURABLE);

	change_pages(file, 0, 1, CHANGED);
	child_pause();
	expect_ok(bp_close(file));
}

static void let_it_close(void)
{
	child_finish(&closer);
	expect_eq(stored_size("bufpool.journal"), -ENOENT);
}

START_TEST(last_close_removes_the_journal_under_a_write_back)
{
	make_file("data", PAGE, ORIGINAL);
	closer = child_start_paused(put_and_close_later, NULL);
	run_at(GETTING_FD, let_it_close);
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(hook_step, NOWHERE);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, other_pool_sees_an_open_under_way);
	tcase_add_test(tests, discard_spares_an_open_under_way);
	tcase_add_test(tests, failed_creation_keeps_what_another_wrote);
	tcase_add_test(tests, sync_stores_the_name_before_its_creator_returns);
	tcase_add_test(tests, creation_keeps_a_lock_taken_meanwhile);
	tcase_add_test(tests, checkpoint_does_not_fail_for_a_file_that_is_unlinked_meanwhile);
	tcase_add_test(tests, last_close_removes_the_journal_under_a_write_back);
}
