/* Tests that a program can lock a file that the pool has open, and that a second pool stays out. */
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int lock_posix(int fd)
{
	return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
}

static int lock_description(int fd)
{
	return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

static int lock_bsd(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB);
}

static int (*const lockers[])(int fd) = {lock_posix, lock_description, lock_bsd};

static void fail_to_lock(void *row)
{
	expect_eq(lockers[*(int *)row](open("data", O_RDWR | O_CLOEXEC)), -1);
	expect(errno == EAGAIN || errno == EACCES);
}

START_TEST(whole_file_lock_is_granted_and_lasts)
{
	bp_file *file = open_pages("data", 2);
	int fd = open("data", O_RDWR | O_CLOEXEC);

	expect_ok(lockers[_i](fd));
	change_pages(file, 0, 2, CHANGED);
	expect_ok(bp_extend(file, 3 * PAGE));
	expect_ok(bp_sync(file));
	expect_ok(bp_close(open_file("data", BP_RDONLY)));
	expect_ok(bp_checkpoint(test_pool));
	child_run(fail_to_lock, &_i);
	expect_ok(close(fd));
}
END_TEST

START_TEST(locked_file_can_be_opened)
{
	make_file("data", PAGE, ORIGINAL);
	int fd = open("data", O_RDWR | O_CLOEXEC);

	expect_ok(lockers[_i](fd));
	bp_file *file = open_file("data", BP_RDWR | BP_WRITE_THROUGH);

	expect(bp_refresh(file) >= 0);
	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_vouch(file));
	child_run(fail_to_lock, &_i);
	expect_stored("data", 0, PAGE, CHANGED);
	expect_ok(close(fd));
}
END_TEST

/* It pauses once refused. The test then closes the file. */
static void open_in_second_pool(void *path)
{
	bp_pool *pool = other_pool("second");
	bp_file *file;

	expect_error(bp_open(pool, path, BP_RDWR, &file), EBUSY);
	expect_message("another pool");
	child_pause();
	expect_ok(bp_open(pool, path, BP_RDWR, &file));
	expect_ok(bp_detach(pool));
}

static void open_and_wait(void *unused)
{
	(void)unused;
	bp_file *file = open_file("data", BP_RDWR);

	child_pause();
	expect_ok(bp_close(file));
}

static void expect_refusal_until_close(void (*second)(void *path), const char *path)
{
	struct child user = child_start_paused(open_and_wait, NULL);
	struct child other = child_start_paused(second, (void *)path);

	child_finish(&user);
	child_finish(&other);
}

static const char *const paths[] = {"data", "folder/link", "folder/symlink"};

START_TEST(second_pool_is_refused_by_any_name)
{
	make_file("data", PAGE, ORIGINAL);
	expect_ok(mkdir("folder", 0755));
	expect_ok(link("data", "folder/link"));
	expect_ok(symlink("../data", "folder/symlink"));
	expect_refusal_until_close(open_in_second_pool, paths[_i]);
}
END_TEST

static void open_in_container(void *path)
{
	expect(mount_new("tmpfs", "/dev/shm", NULL));
	open_in_second_pool(path);
}

START_TEST(pool_in_another_dev_shm_is_refused)
{
	if (!enter_private_mounts())
		return;
	make_file("data", PAGE, ORIGINAL);
	expect_refusal_until_close(open_in_container, "data");
}
END_TEST

static void open_as_nobody(void *path)
{
	expect_ok(setgroups(0, NULL));
	expect_ok(setgid(NOBODY));
	expect_ok(setuid(NOBODY));
	open_in_second_pool(path);
}

START_TEST(pool_of_another_user_is_refused)
{
	if (geteuid() != 0) {
		report_skip("not root");
		return;
	}
	make_file("data", PAGE, ORIGINAL);
	expect_ok(chmod("data", 0666));
	expect_ok(chmod(".", 0755));
	expect_ok(chmod("..", 0755));
	expect_refusal_until_close(open_as_nobody, "data");
}
END_TEST

#define MANY 600

static const char *numbered(int number)
{
	static char name[16];

	(void)snprintf(name, sizeof(name), "file%d", number);
	return name;
}

/* File 1 gets the lowest inode, which no lock that spans the others' bytes can cover. */
static void make_many(void)
{
	ino_t lowest = (ino_t)-1;
	int owner = 0;

	for (int i = 0; i < MANY; i++) {
		struct stat st;

		make_file(numbered(i), 0, ORIGINAL);
		expect_ok(stat(numbered(i), &st));
		if (st.st_ino < lowest) {
			lowest = st.st_ino;
			owner = i;
		}
	}
	expect_ok(renameat2(AT_FDCWD, numbered(owner), AT_FDCWD, "file1", RENAME_EXCHANGE));
}

static void open_many_in_container(void *unused)
{
	bp_file *file;

	(void)unused;
	expect(mount_new("tmpfs", "/dev/shm", NULL));

	bp_pool *pool = other_pool("second");

	expect_ok(bp_open(pool, numbered(1), BP_RDWR, &file));
	for (int i = 2; i < MANY; i++)
		expect_error(bp_open(pool, numbered(i), BP_RDWR, &file), EBUSY);
	child_pause();
	for (int i = 2; i < MANY; i++) {
		expect_ok(bp_open(pool, numbered(i), BP_RDWR, &file));
		expect_ok(bp_close(file));
	}
	expect_ok(bp_detach(pool));
}

START_TEST(pool_with_many_files_keeps_each_from_an_unseen_pool)
{
	static bp_file *files[MANY];
	bp_file *file;

	if (!enter_private_mounts())
		return;
	make_many();
	for (int i = 0; i < MANY; i++)
		files[i] = open_file(numbered(i), BP_RDWR);
	expect_ok(bp_close(open_file(numbered(2), BP_RDONLY)));
	expect_ok(bp_close(files[1]));

	/* A pool that can read the segment is refused no file that merely shares a lock. */
	bp_pool *seen = other_pool("seen");

	expect_ok(bp_close(files[MANY - 9]));
	expect_ok(bp_open(seen, numbered(MANY - 9), BP_RDWR, &file));
	expect_ok(bp_detach(seen));
	files[MANY - 9] = open_file(numbered(MANY - 9), BP_RDWR);

	struct child other = child_start_paused(open_many_in_container, NULL);

	for (int i = 0; i < MANY; i++)
		expect_ok(i == 1 ? 0 : bp_close(files[i]));
	child_finish(&other);
}
END_TEST

START_TEST(pool_lock_follows_a_rename)
{
	if (!enter_private_mounts())
		return;
	bp_file *file = open_pages("data", 1);

	expect_ok(mkdir("folder", 0755));
	expect_ok(bp_rename(test_pool, "data", "folder/data"));

	struct child other = child_start_paused(open_in_container, (void *)"folder/data");

	expect_ok(bp_close(file));
	child_finish(&other);
}
END_TEST

static void close_fds_of_the_folder(void)
{
	struct stat folder;
	struct stat st;

	expect_ok(stat(".", &folder));
	for (int fd = 3; fd < 256; fd++)
		if (fstat(fd, &st) == 0 && st.st_dev == folder.st_dev && st.st_ino == folder.st_ino)
			expect_ok(close(fd));
}

START_TEST(open_renews_a_pool_lock_whose_fd_the_program_closed)
{
	if (!enter_private_mounts())
		return;
	bp_file *before = open_pages("data", 1);

	close_fds_of_the_folder();

	bp_file *after = open_file("data", BP_RDWR);
	struct child other = child_start_paused(open_in_container, (void *)"data");

	expect_ok(bp_close(before));
	expect_ok(bp_close(after));
	child_finish(&other);
}
END_TEST

START_TEST(file_in_a_pool_of_format_1_is_refused)
{
	struct flock claim = {.l_type = F_RDLCK, .l_start = (INT64_C(6) << 60) + 77, .l_len = 1};
	bp_file *file;

	make_file("data", PAGE, ORIGINAL);
	int fd = open("data", O_RDONLY | O_CLOEXEC);

	expect_ok(fcntl(fd, F_OFD_SETLK, &claim));
	expect_error(bp_open(test_pool, "data", BP_RDWR, &file), EBUSY);
	expect_ok(close(fd));
	expect_ok(bp_open(test_pool, "data", BP_RDWR, &file));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, whole_file_lock_is_granted_and_lasts, lockers);
	add_table_test(tests, locked_file_can_be_opened, lockers);
	add_table_test(tests, second_pool_is_refused_by_any_name, paths);
	tcase_add_test(tests, pool_in_another_dev_shm_is_refused);
	tcase_add_test(tests, pool_of_another_user_is_refused);
	tcase_add_test(tests, pool_with_many_files_keeps_each_from_an_unseen_pool);
	tcase_add_test(tests, pool_lock_follows_a_rename);
	tcase_add_test(tests, open_renews_a_pool_lock_whose_fd_the_program_closed);
	tcase_add_test(tests, file_in_a_pool_of_format_1_is_refused);
}
