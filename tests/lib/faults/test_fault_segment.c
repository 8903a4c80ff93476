/* Tests faults of the segment: no space, no name, the wrong contents or the wrong owner. */
#include "tests/support/fault.h"
#include "tests/support/sandbox.h"

#include "shm/base/layout.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
#define CREATORS 16
#define USER 60001
#define OTHER_USER 60002

static int create(const char *name, uint64_t bytes, unsigned flags)
{
	struct bp_config config = {
		.struct_size = sizeof(config), .size_bytes = bytes, .page_size = PAGE};

	return bp_create(name, &config, flags);
}

static int try_attach(const char *name)
{
	bp_pool *pool = NULL;
	int result = bp_attach(name, &pool);

	return result < 0 ? result : bp_detach(pool);
}

START_TEST(dev_shm_is_64_mib)
{
	struct statvfs space;
	glob_t found;

	detach_test_pool();
	if (!mount_private("/dev/shm", "size=64m"))
		return;
	expect_error(create(test_pool_name, 128 * MIB, 0), ENOSPC);
	expect_message("128.0 MiB");
	expect_message("64.0 MiB");
	expect_error(create(test_pool_name, 64 * MIB, 0), ENOSPC);
	expect_eq(glob("/dev/shm/*", 0, NULL, &found), GLOB_NOMATCH);
	expect_ok(statvfs("/dev/shm", &space));
	expect_eq(space.f_bfree, space.f_blocks);

	/* With the rest of /dev/shm taken, a page that was not reserved would be a SIGBUS. */
	use_pool_of(48 * MIB / PAGE);
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE);
	expect_ok(bp_truncate(file, 50 * MIB));
	change_pages(file, 0, 1, CHANGED);
	expect_ok(statvfs("/dev/shm", &space));
	make_file("/dev/shm/filler", space.f_bfree * space.f_frsize, ZEROS);
	for (uint64_t number = 0; number < 50 * MIB / PAGE; number++)
		expect_ok(try_page(file, number, BP_READ));
	expect_eq(stat_of("used"), stat_of("buffers"));
	change_pages(file, 1, 1, CHANGED);
	expect_ok(bp_sync(file));
	expect_stored("data", 0, 2 * PAGE, CHANGED);
}
END_TEST

static void create_other(void *winners)
{
	child_pause();
	int result = create(other_pool_name("new"), MIB, 0);

	if (result == 0)
		++*(atomic_int *)winners;
	else
		expect_failed(result, EEXIST);
	expect_ok(try_attach(other_pool_name("new")));
}

START_TEST(creator_dies_half_way)
{
	faults()->pause_at_link = true;
	struct child creator = child_start_paused(create_other, shared_memory(sizeof(atomic_int)));

	child_resume(&creator);
	child_await(&creator);
	faults()->pause_at_link = false;
	expect_error(try_attach(other_pool_name("new")), ENOENT);
	child_kill(&creator);
	expect_error(try_attach(other_pool_name("new")), ENOENT);
	expect_sound(other_pool("new"));
}
END_TEST

START_TEST(sixteen_create_at_once)
{
	atomic_int *winners = shared_memory(sizeof(*winners));
	struct child creators[CREATORS];

	for (int i = 0; i < CREATORS; i++)
		creators[i] = child_start_paused(create_other, winners);
	for (int i = 0; i < CREATORS; i++)
		child_resume(&creators[i]);
	for (int i = 0; i < CREATORS; i++)
		child_join(&creators[i]);
	expect_eq(*winners, 1);
}
END_TEST

static void work_across_unlink(void *file)
{
	child_pause();
	while (access(segment_path(test_pool_name), F_OK) == 0)
		change_pages(file, 0, 2 * BUFFERS, ORIGINAL);
	change_pages(file, 0, 2 * BUFFERS, CHANGED);
	expect_ok(bp_sync(file));
}

/* bgwriter.bats tests what bgwriter does when the segment is unlinked. */
START_TEST(segment_is_unlinked_under_load)
{
	bp_file *file = open_pages("data", 2 * BUFFERS);
	struct child worker = child_start_paused(work_across_unlink, file);
	bp_file *taken = NULL;

	child_resume(&worker);
	evict_everything();
	expect_ok(unlink(segment_path(test_pool_name)));
	child_join(&worker);
	expect_stored("data", 0, 2 * BUFFERS * PAGE, CHANGED);

	expect_ok(create(test_pool_name, MIB, 0));
	bp_pool *successor = attach_again();
	expect_error(bp_open(successor, "data", BP_RDWR, &taken), EBUSY);
	expect_error(bp_unlink(successor, "data"), EBUSY);
	change_pages(file, 0, 1, ORIGINAL);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, PAGE, ORIGINAL);
	expect_ok(bp_close(file));
	expect_ok(bp_open(successor, "data", BP_RDWR, &taken));
}
END_TEST

enum damage {
	OTHER_FORMAT,
	CUT_SHORT,
	EMPTY,
	RANDOM_BYTES,
	DAMAGES
};

static void damage_segment(const char *path, enum damage damage)
{
	uint32_t format = 999;
	int fd = open(path, O_RDWR | O_CLOEXEC);

	expect(fd >= 0);
	if (damage == OTHER_FORMAT)
		expect_eq(pwrite(fd, &format, sizeof(format), offsetof(struct preamble, format)),
			  sizeof(format));
	else if (damage == RANDOM_BYTES)
		make_file(path, MIB, CHANGED);
	else
		expect_ok(ftruncate(fd, damage == EMPTY ? 0 : MIB));
	expect_ok(close(fd));
}

START_TEST(segment_is_not_of_this_format)
{
	static char before[MIB];
	static char after[MIB];
	const char *path = segment_path(test_pool_name);
	char ours[32];

	detach_test_pool();
	damage_segment(path, _i);
	int64_t size = stored_size(path);
	size_t length = _i == EMPTY ? 0 : MIB;
	read_stored(path, before, 0, length);

	expect_error(try_attach(test_pool_name), EPROTO);
	(void)snprintf(ours, sizeof(ours), "format %d;", SEGMENT_FORMAT);
	expect_message(_i == OTHER_FORMAT ? "format 999" : "remove --force");
	expect_message(_i == OTHER_FORMAT ? ours : test_pool_name);
	if (_i == OTHER_FORMAT)
		expect_message("run `bufctl remove` of the release that made it");
	expect_error(create(test_pool_name, MIB, BP_IF_MISSING), EPROTO);
	expect_error(create(test_pool_name, MIB, 0), EEXIST);
	expect_error(bp_remove(test_pool_name, 0), EPROTO);
	expect_eq(stored_size(path), size);
	read_stored(path, after, 0, length);
	expect_ok(memcmp(before, after, length));

	expect_eq(bp_remove(test_pool_name, BP_FORCE), 1);
	expect_eq(stored_size(path), -ENOENT);
}
END_TEST

/* Gives the test's pool and folder to USER. */
static bool hand_over(void)
{
	detach_test_pool();
	if (geteuid() != 0 || chown(segment_path(test_pool_name), USER, USER) < 0) {
		report_skip("only root can play several users");
		return false;
	}
	expect_ok(chown(".", USER, USER));
	expect_ok(chmod("..", 0711));
	return true;
}

static void become(uid_t user)
{
	expect_ok(setgroups(0, NULL));
	expect_ok(setgid(user));
	expect_ok(setuid(user));
}

static void be_refused(void *error)
{
	become(OTHER_USER);
	expect_error(try_attach(test_pool_name), *(int *)error);
	expect_error(create(test_pool_name, MIB, BP_IF_MISSING), *(int *)error);
}

START_TEST(another_user_planted_the_segment)
{
	if (!hand_over())
		return;
	child_run(be_refused, &(int){EACCES});
	expect_error(create(test_pool_name, MIB, BP_IF_MISSING), EPERM);
	expect_ok(chmod(segment_path(test_pool_name), 0666));
	child_run(be_refused, &(int){EPERM});
	expect_error(try_attach(test_pool_name), EPERM);
}
END_TEST

START_TEST(segment_is_a_link_to_another)
{
	char target[256];

	(void)snprintf(target, sizeof(target), "%s", segment_path(test_pool_name));
	expect_ok(symlink(target, segment_path(other_pool_name("soft"))));
	expect_error(try_attach(other_pool_name("soft")), ELOOP);
	expect_ok(link(target, segment_path(other_pool_name("hard"))));
	expect_error(try_attach(other_pool_name("hard")), EPERM);
}
END_TEST

static void change_as_user(void *unused)
{
	(void)unused;
	become(USER);
	test_pool = attach_again();
	make_file("roots", 2 * PAGE, ORIGINAL);
	make_file("users", PAGE, ORIGINAL);
	leave_changes("roots", 1);
	leave_changes("users", 1);
}

START_TEST(users_pool_names_a_file_of_root)
{
	bp_file *file = NULL;

	if (!hand_over())
		return;
	child_run(change_as_user, NULL);
	expect_ok(chown("roots", 0, 0));
	expect_ok(chmod("roots", 0660));

	test_pool = attach_again();
	expect_error(bp_checkpoint(test_pool), EACCES);
	expect_message("/roots");
	expect_error(bp_open(test_pool, "roots", BP_RDONLY, &file), EACCES);
	expect_error(bp_verify(test_pool, "roots", 0, NULL, NULL), EACCES);
	expect_eq(stat_of("reads"), 2);
	evict_everything();
	expect_error(bp_remove(test_pool_name, 0), EBUSY);
	expect_eq(bp_remove(test_pool_name, BP_FORCE), 1);
	expect_stored("roots", 0, 2 * PAGE, ORIGINAL);
	expect_stored("users", 0, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, dev_shm_is_64_mib);
	tcase_add_test(tests, creator_dies_half_way);
	tcase_add_test(tests, sixteen_create_at_once);
	tcase_add_test(tests, segment_is_unlinked_under_load);
	tcase_add_loop_test(tests, segment_is_not_of_this_format, 0, DAMAGES);
	tcase_add_test(tests, another_user_planted_the_segment);
	tcase_add_test(tests, segment_is_a_link_to_another);
	tcase_add_test(tests, users_pool_names_a_file_of_root);
}
