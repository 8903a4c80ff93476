/* Tests workers that die, stop, fork, exec or leak, with no bgwriter running. */
#include "tests/support/sandbox.h"

/* Check and the library both define this macro. */
#undef fail
#include "lib/base/session.h"
#include "shm/lock/lock.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bp_file *file;

static void begin_change(uint64_t number, bp_page *page)
{
	expect_ok(bp_get(file, number, BP_WRITE, page));
	fill_page(page, CHANGED);
}

static void expect_nothing_held(void)
{
	expect_sound(test_pool);
	expect_eq(stat_of("held"), 0);
	expect_eq(stat_of("threads"), 1);
}

/* Returns a lock of each kind, except page locks and those for resizing. */
static struct lock *lock_of_kind(int kind)
{
	struct header *header = test_pool->seg.header;
	struct lock *locks[] = {&header->table_lock,
				&header->free_lock,
				&file->entry->lock,
				&file->entry->fsync_lock,
				&file->entry->dirty_lock,
				&header->partitions[0].lock,
				&file->entry->group_sync_lock,
				&file->entry->name_lock};

	return locks[kind];
}
#define LOCK_KINDS 8

static void hold_lock(void *lock)
{
	struct session *session = NULL;

	expect_ok(session_enter(test_pool, &session));
	expect_ok(lock_acquire(&session->thread, lock));
	child_pause();
}

#define MANY_PAGES (8 * PARTITIONS)

static void use_every_lock(void *unused)
{
	(void)unused;
	bp_file *own = open_file("data", BP_RDWR);

	expect_ok(bp_close(open_file("new", BP_RDWR | BP_CREATE)));
	for (uint64_t number = 0; number < MANY_PAGES; number++)
		expect_ok(try_page(own, number, BP_READ));
	change_pages(own, 0, 2, CHANGED);
	expect_ok(bp_sync(own));
}

START_TEST(holder_of_an_inner_lock_is_killed)
{
	file = open_pages("data", 2);
	expect_ok(bp_truncate(file, MANY_PAGES * PAGE));
	struct child holder = child_start_paused(hold_lock, lock_of_kind(_i));
	struct child other = child_start(use_every_lock, NULL);

	await_blocked(other.pid, 1);
	child_kill(&holder);
	child_join(&other);
	expect_stored("data", 0, 2 * PAGE, CHANGED);
	expect_nothing_held();
}
END_TEST

static void cut_to_nothing(void *unused)
{
	(void)unused;
	expect_ok(bp_truncate(file, 0));
}

/* A truncation waits for every mode, pins included. */
START_TEST(holder_of_a_page_is_killed)
{
	file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, _i);
	struct child cutter = child_start(cut_to_nothing, NULL);

	await_blocked(cutter.pid, 1);
	child_kill(&holder);
	child_join(&cutter);
	expect_eq(stored_size("data"), 0);
	expect_nothing_held();
}
END_TEST

START_TEST(first_of_three_readers_is_killed)
{
	struct child readers[3];

	file = open_pages("data", 1);
	for (int i = 0; i < 3; i++)
		readers[i] = start_holder(file, 0, BP_READ);
	child_kill(&readers[0]);
	for (int i = 1; i < 3; i++) {
		expect_error(try_page(file, 0, BP_WRITE), EAGAIN);
		expect_pages(file, 0, 1, ORIGINAL);
		child_finish(&readers[i]);
	}
	expect_ok(try_page(file, 0, BP_WRITE));
	expect_nothing_held();
}
END_TEST

static void change_two(void *first)
{
	bp_page pages[2];

	begin_change(*(uint64_t *)first, &pages[0]);
	begin_change(*(uint64_t *)first + 1, &pages[1]);
	child_pause();
}

static void pause_at_fault(int signal)
{
	(void)signal;
	child_pause();
}

/* Repairs the dead, but only until it comes to restore the given buffer. */
static void repair_until(void *buffer)
{
	expect_ok(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pause_at_fault}, NULL));
	expect_ok(mprotect(buffer, bp_page_size(test_pool), PROT_READ));
	child_pause();
	(void)bp_check(test_pool, NULL, NULL);
}

START_TEST(two_die_and_then_the_repairer)
{
	bp_page page;

	replace_pool((struct bp_config){.page_size = (uint32_t)sysconf(_SC_PAGESIZE)});
	file = open_pages("data", 4);
	expect_ok(bp_get(file, _i, BP_READ, &page));
	void *buffer = page.data;
	expect_ok(bp_put(&page));
	struct child first = child_start_paused(change_two, &(uint64_t){0});
	struct child second = child_start_paused(change_two, &(uint64_t){2});
	struct child repairer = child_start_paused(repair_until, buffer);

	child_kill(&first);
	child_kill(&second);
	child_resume(&repairer);
	child_await(&repairer);
	expect_error(try_page(file, _i, BP_READ), EAGAIN);
	child_kill(&repairer);
	expect_pages(file, 0, 4, ORIGINAL);
	expect_nothing_held();
	expect_eq(stat_of("used"), 4);
	expect(stat_of("deaths") == 2 || stat_of("deaths") == 3);
}
END_TEST

static void attach_and_change_two(void *first)
{
	test_pool = attach_again();
	file = open_file("data", BP_RDWR);
	change_two(first);
}

START_TEST(ten_times_as_many_deaths_as_slots)
{
	replace_pool((struct bp_config){.max_threads = 8});
	file = open_pages("data", 160);
	for (uint64_t first = 0; first < 160; first += 2) {
		struct child worker = child_start_paused(attach_and_change_two, &first);

		child_kill(&worker);
	}
	expect_pages(file, 0, 160, ORIGINAL);
	expect_nothing_held();
	expect_eq(stat_of("deaths"), 80);
}
END_TEST

struct container {
	struct child keeper; /* This is the parent of process 1, outside the namespace. */
	pid_t outer_pid;
	uint64_t first;
};

static void keep_container(void *arg)
{
	struct container *container = arg;

	if (!enter_namespace(CLONE_NEWPID)) {
		child_pause();
		return;
	}
	pid_t pid = fork();
	expect(pid >= 0);
	if (pid == 0) {
		expect_eq(getpid(), 1);
		/* The test cannot go on until the parent has published this process's outer pid. */
		while (*(volatile pid_t *)&container->outer_pid == 0)
			(void)usleep(100);
		change_two(&container->first);
		_exit(1);
	}
	container->outer_pid = pid;
	expect_eq(waitpid(pid, NULL, 0), pid);
}

/*
 * Starts a PID namespace whose process 1 changes two pages. Returns NULL if that is not permitted.
 */
static struct container *start_container(uint64_t first)
{
	struct container *container = shared_memory(sizeof(*container));

	container->first = first;
	container->keeper = child_start_paused(keep_container, container);
	return container->outer_pid != 0 ? container : NULL;
}

static void kill_container(struct container *container)
{
	expect(container != NULL);
	expect_ok(kill(container->outer_pid, SIGKILL));
	child_join(&container->keeper);
}

START_TEST(containers_share_and_reuse_a_process_id)
{
	file = open_pages("data", 6);
	struct container *living = start_container(0);

	if (living == NULL)
		return;
	kill_container(start_container(2));
	struct container *heir = start_container(4);
	expect_pages(file, 2, 2, ORIGINAL);
	expect_sound(test_pool);
	expect_error(try_page(file, 0, BP_READ), EAGAIN);
	expect_error(try_page(file, 4, BP_READ), EAGAIN);
	kill_container(living);
	expect_pages(file, 0, 4, ORIGINAL);
	expect_error(try_page(file, 4, BP_READ), EAGAIN);
	kill_container(heir);
	expect_pages(file, 0, 6, ORIGINAL);
}
END_TEST

static void disown_and_exit(void *page)
{
	expect_error(bp_undo(page), EINVAL);
	expect_error(try_page(file, 0, BP_READ), EAGAIN);
	expect_ok(bp_detach(test_pool));
}

START_TEST(child_of_a_holder_exits)
{
	bp_page page;

	file = open_pages("data", 1);
	begin_change(0, &page);
	child_run(disown_and_exit, &page);
	child_run(disown_and_exit, &page);
	expect_ok(bp_put(&page));
	expect_pages(file, 0, 1, CHANGED);
	expect_eq(stat_of("deaths"), 0);
}
END_TEST

static void hold_and_fork(void *unused)
{
	bp_page pages[2];

	(void)unused;
	begin_change(0, &pages[0]);
	pid_t pid = fork();
	expect(pid >= 0);
	if (pid > 0)
		for (;;)
			(void)pause();
	begin_change(1, &pages[1]);
	child_pause();
	expect_ok(bp_put(&pages[1]));
}

START_TEST(child_outlives_a_killed_holder)
{
	file = open_pages("data", 2);
	struct child parent = child_start_paused(hold_and_fork, NULL);

	expect_ok(kill(parent.pid, SIGKILL));
	expect_pages(file, 0, 1, ORIGINAL);
	expect_sound(test_pool);
	expect_error(try_page(file, 1, BP_READ), EAGAIN);
	child_resume(&parent);
	expect_pages(file, 1, 1, CHANGED);
}
END_TEST

static void *change_and_exec(void *unused)
{
	bp_page page;

	begin_change(1, &page);
	child_pause();
	(void)execlp("sleep", "sleep", "600", (char *)NULL);
	return unused;
}

static void hold_and_exec(void *from_second_thread)
{
	bp_page page;

	begin_change(0, &page);
	if (*(int *)from_second_thread)
		(void)thread_join(thread_start(change_and_exec, NULL));
	else
		(void)change_and_exec(NULL);
}

START_TEST(holder_execs_from_any_thread)
{
	file = open_pages("data", 2);
	struct child holder = child_start_paused(hold_and_exec, &_i);

	child_resume(&holder);
	expect_pages(file, 0, 2, ORIGINAL);
	expect_nothing_held();
	child_kill(&holder);
}
END_TEST

#define REUSED_FDS 64

/* The daemon has closed its pipes, so it pauses by stopping itself. */
static void be_a_daemon(void *unused)
{
	bp_page page;

	(void)unused;
	begin_change(0, &page);
	closefrom(3);
	for (int fd = 3; fd < REUSED_FDS; fd++)
		expect_eq(open("bystander", O_RDWR), fd);
	expect_ok(raise(SIGSTOP));
	expect_ok(bp_put(&page));
	expect_pages(file, 1, 1, ORIGINAL);
	change_pages(file, 1, 1, CHANGED);
	expect_ok(bp_sync(file));
	expect_ok(bp_detach(test_pool));
	for (int fd = 3; fd < REUSED_FDS; fd++)
		expect_ok(lseek(fd, 0, SEEK_CUR));
}

START_TEST(daemon_closes_all_fds)
{
	int status = 0;

	make_file("bystander", 2 * PAGE, 3);
	file = open_pages("data", 2);
	struct child daemon = child_start(be_a_daemon, NULL);

	expect_eq(waitpid(daemon.pid, &status, WUNTRACED), daemon.pid);
	expect(WIFSTOPPED(status));
	expect_sound(test_pool);
	expect_error(try_page(file, 0, BP_READ), EAGAIN);
	expect_ok(kill(daemon.pid, SIGCONT));
	child_join(&daemon);
	expect_stored("data", 0, 2 * PAGE, CHANGED);
	expect_stored("bystander", 0, 2 * PAGE, 3);
}
END_TEST

static void find_page_and_file_taken(void *unused)
{
	bp_file *taken = NULL;

	(void)unused;
	expect_sound(test_pool);
	expect_error(try_page(file, 0, BP_READ), EAGAIN);
	expect_error(bp_open(other_pool("rival"), "data", BP_RDWR, &taken), EBUSY);
}

START_TEST(attached_twice_and_detached_once)
{
	bp_pool *second = attach_again();
	bp_file *again = NULL;
	bp_page page;

	file = open_pages("data", 2);
	expect_ok(bp_open(second, "data", BP_RDWR, &again));
	change_pages(again, 1, 1, CHANGED);
	begin_change(0, &page);
	expect_ok(bp_detach(second));
	child_run(find_page_and_file_taken, NULL);
	expect_ok(bp_put(&page));
	expect_ok(bp_sync(file));
	expect_stored("data", 0, 2 * PAGE, CHANGED);
}
END_TEST

static void *change_until_cancelled(void *unused)
{
	bp_page page;

	begin_change(0, &page);
	expect_ok(pthread_cancel(pthread_self()));
	pthread_testcancel();
	return unused;
}

START_TEST(thread_is_cancelled_holding_a_page)
{
	file = open_pages("data", 1);
	expect(thread_join(thread_start(change_until_cancelled, NULL)) == PTHREAD_CANCELED);
	expect_eq(stat_of("held"), 0);
	expect_pages(file, 0, 1, ORIGINAL);
}
END_TEST

/* faults.bats tests what bufctl says while the holder is stopped. */
START_TEST(holder_is_stopped)
{
	char name[32];
	bp_page page;

	file = open_pages("data", 2);
	struct child holder = start_holder(file, 0, BP_WRITE);
	child_stop(&holder);
	struct child waiter = start_waiter(file, 0, BP_READ);

	expect_ok(bp_set_timeout(test_pool, 300));
	uint64_t start = clock_milliseconds();
	clock_t used = clock();
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	expect(clock() - used < CLOCKS_PER_SEC / 10);
	expect(clock_milliseconds() - start >= 299);
	(void)snprintf(name, sizeof(name), "process %d", holder.pid);
	expect_message(name);
	expect_pages(file, 1, 1, ORIGINAL);
	await_blocked(waiter.pid, 1);

	expect_ok(kill(holder.pid, SIGCONT));
	child_finish(&holder);
	child_await(&waiter);
	child_finish(&waiter);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

static void leak_pins(void *first)
{
	uint64_t number = *(uint64_t *)first;
	bp_page page;
	int result;

	while ((result = bp_get(file, number, BP_PIN, &page)) == 0)
		number++;
	expect_failed(result, ENOBUFS);
	expect_eq(number - *(uint64_t *)first, 64);
	child_pause();
}

START_TEST(workers_leak_pins_until_every_buffer_is_held)
{
	bp_page page;

	file = open_pages("data", 2 * BUFFERS);
	struct child first = child_start_paused(leak_pins, &(uint64_t){0});
	change_pages(file, 0, 2 * BUFFERS, CHANGED);
	struct child second = child_start_paused(leak_pins, &(uint64_t){64});

	expect_error(bp_get(file, BUFFERS, BP_READ, &page), ENOBUFS);
	expect_message("all 128 are held");
	change_pages(file, 0, BUFFERS, ORIGINAL);
	expect_ok(bp_sync(file));
	child_kill(&first);
	expect_pages(file, BUFFERS, BUFFERS, CHANGED);
	child_kill(&second);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, holder_of_an_inner_lock_is_killed, 0, LOCK_KINDS);
	tcase_add_loop_test(tests, holder_of_a_page_is_killed, BP_READ, BP_PIN + 1);
	tcase_add_test(tests, first_of_three_readers_is_killed);
	tcase_add_loop_test(tests, two_die_and_then_the_repairer, 0, 4);
	tcase_add_test(tests, ten_times_as_many_deaths_as_slots);
	tcase_add_test(tests, containers_share_and_reuse_a_process_id);
	tcase_add_test(tests, child_of_a_holder_exits);
	tcase_add_test(tests, child_outlives_a_killed_holder);
	tcase_add_loop_test(tests, holder_execs_from_any_thread, 0, 2);
	tcase_add_test(tests, daemon_closes_all_fds);
	tcase_add_test(tests, attached_twice_and_detached_once);
	tcase_add_test(tests, thread_is_cancelled_holding_a_page);
	tcase_add_test(tests, holder_is_stopped);
	tcase_add_test(tests, workers_leak_pins_until_every_buffer_is_held);
}
