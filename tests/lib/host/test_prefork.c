/* Tests inherited handles in workers that give up their rights or their view of the machine. */
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGES (2 * BUFFERS)

static bp_file *file;

static void drop_root(void)
{
	expect_ok(setgid(NOBODY));
	expect_ok(setuid(NOBODY));
}

static void change_root(void)
{
	expect_ok(chroot("jail"));
	expect_ok(chdir("/"));
}

static void hide_proc(void)
{
	expect(mount_new("tmpfs", "/proc", NULL));
}

static void do_all_three(void)
{
	hide_proc();
	change_root();
	drop_root();
}

static void (*const confinements[])(void) = {drop_root, change_root, hide_proc, do_all_three};
static void (*confine)(void);

static bool set_up(int row)
{
	if (!enter_private_mounts())
		return false;
	confine = confinements[row];
	expect_ok(mkdir("jail", 0755));
	file = open_pages("data", PAGES);
	return true;
}

static void *work(void *unused)
{
	change_pages(file, 0, PAGES, CHANGED);
	expect_ok(bp_extend(file, (PAGES + 1) * PAGE));
	expect_ok(bp_truncate(file, PAGES * PAGE));
	expect_ok(bp_sync(file));
	change_pages(file, 0, PAGES, CHANGED + 1);
	return unused;
}

static void work_in_a_thread(void *unused)
{
	thread_join(thread_start(work, unused));
	exit(0);
}

static void be_worker(void *unused)
{
	child_pause();
	confine();
	work_in_a_thread(unused);
}

static void have_grandchild_work(void *unused)
{
	child_pause();
	confine();
	child_run(work_in_a_thread, unused);
}

static void expect_work_stored(void (*run)(void *))
{
	struct child worker = child_start_paused(run, NULL);

	expect_ok(bp_close(file));
	child_finish(&worker);
	expect_stored("data", 0, PAGES * PAGE, CHANGED + 1);
}

START_TEST(confined_worker_stores_its_changes)
{
	if (set_up(_i))
		expect_work_stored(be_worker);
}
END_TEST

START_TEST(confined_grandchild_stores_its_changes)
{
	if (set_up(_i))
		expect_work_stored(have_grandchild_work);
}
END_TEST

static void watch_a_holder(void *unused)
{
	(void)unused;
	confine();

	struct child holder = start_holder(file, 0, BP_WRITE);

	expect_sound(test_pool);
	expect_eq(try_page(file, 0, BP_READ), -EAGAIN);
	child_kill(&holder);
	expect_pages(file, 0, 1, ORIGINAL);
}

START_TEST(confined_worker_tells_the_living_from_the_dead)
{
	if (set_up(_i))
		child_run(watch_a_holder, NULL);
}
END_TEST

static void do_nothing(void *unused)
{
	(void)unused;
}

static void fork_again(void)
{
	child_run(do_nothing, NULL);
}

static void attach_and_detach(void)
{
	expect_ok(bp_detach(attach_again()));
}

static void adopt_the_pool(void)
{
	struct bp_config config = {sizeof(config), .size_bytes = 1 << 20};

	expect_eq(bp_create(test_pool_name, &config, BP_IF_MISSING), 1);
}

static void open_in_another_pool(void)
{
	bp_pool *pool = other_pool("other");
	int fds = 0;

	for (int i = 0; i < 3; i++) {
		bp_file *other;

		expect_ok(bp_open(pool, "other", BP_RDWR | BP_CREATE, &other));
		expect_ok(bp_close(other));
		expect(i == 0 || count_fds() == fds);
		fds = count_fds();
	}
}

static void (*const errands[])(void) = {fork_again, attach_and_detach, adopt_the_pool,
					open_in_another_pool};

static void hold_and_regain_root(void *row)
{
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	expect_ok(seteuid(0));
	errands[*(int *)row]();
	child_pause();
	expect_ok(bp_put(&page));
}

START_TEST(worker_that_regains_root_stays_alive)
{
	if (!set_up(0))
		return;
	expect_ok(seteuid(NOBODY));

	struct child worker = child_start_paused(hold_and_regain_root, &_i);

	expect_ok(seteuid(0));
	expect_sound(test_pool);
	expect_eq(try_page(file, 0, BP_WRITE), -EAGAIN);
	child_finish(&worker);
}
END_TEST

static int note_age(const struct bp_buffer_info *buffer, void *oldest)
{
	if (buffer->dirty_microseconds > *(uint64_t *)oldest)
		*(uint64_t *)oldest = buffer->dirty_microseconds;
	return 0;
}

static void expect_young_pages(void *unused)
{
	uint64_t oldest = 0;

	(void)unused;
	expect_ok(bp_buffers(attach_again(), note_age, &oldest));
	expect(oldest > 0 && oldest < UINT64_C(3600000000));
}

START_TEST(time_namespace_does_not_age_pages)
{
	static const char day_ahead[] = "monotonic 86400 0";

	if (unshare(CLONE_NEWTIME) < 0) {
		report_skip("no right to make a time namespace");
		return;
	}
	int fd = open("/proc/self/timens_offsets", O_WRONLY);

	expect_eq(write(fd, day_ahead, sizeof(day_ahead) - 1), sizeof(day_ahead) - 1);
	change_pages(open_pages("data", 1), 0, 1, CHANGED);
	child_run(expect_young_pages, NULL);
	/* The namespace is only its children's, so this process has no offset. */
	expect_young_pages(NULL);
	change_pages(open_pages("more", 1), 0, 1, CHANGED);
	child_run(expect_young_pages, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, confined_worker_stores_its_changes, confinements);
	add_table_test(tests, confined_grandchild_stores_its_changes, confinements);
	add_table_test(tests, confined_worker_tells_the_living_from_the_dead, confinements);
	add_table_test(tests, worker_that_regains_root_stays_alive, errands);
	tcase_add_test(tests, time_namespace_does_not_age_pages);
}
