/* Tests deaths amid real direct I/O, which the kernel goes on with after the process has gone. */
#include "tests/lib/kernel/rings.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BIG ((size_t)65536) /* Large pages stay in flight for longer. */
#define BATCH UINT64_C(64)
#define RACED 8U /* The survivor goes for this many of the pages that were submitted last. */
#define NEWER 3U
#define SCRIBBLE 0
#define FIRST_IO_LOCK (2 << 20)

/* A bare child skips the fork handlers, so it keeps the ring as a disk that hangs would. */
enum ending {
	KILLED,
	KILLED_WITH_CHILD,
	EXEC,
	KILLED_WITH_BARE_CHILD
};

static const enum ending endings[] = {KILLED, KILLED_WITH_CHILD, EXEC};
static enum ending ending;
static bool writing;
static bp_file *file;
static bp_file *bystander; /* The victim holds its page, with a change that is not committed. */
static uint64_t numbers[BATCH];
static struct child victim;
static pid_t *orphan;

static void end_when_all_is_submitted(void)
{
	if (rings.requests < 2 + BATCH)
		return;
	if (ending == EXEC)
		(void)execlp("sleep", "sleep", "1000", NULL);
	(void)raise(SIGKILL);
}

static void leave_orphan(void)
{
	pid_t pid = ending == KILLED_WITH_CHILD ? fork() : _Fork();

	expect(pid >= 0);
	if (pid == 0)
		for (;;)
			(void)pause();
	*orphan = pid;
}

static void run_victim(void *unused)
{
	bp_page page;

	(void)unused;
	allow_rings(true);
	/* The ring has to be there before the fork. */
	expect_ok(bp_prefetch_pages(file, (uint64_t[]){3, 5}, 2));
	expect_eq(rings.requests, 2);
	if (ending == KILLED_WITH_CHILD || ending == KILLED_WITH_BARE_CHILD)
		leave_orphan();
	expect_ok(bp_get(bystander, 0, BP_WRITE, &page));
	fill_page(&page, CHANGED);
	rings.after_submit = end_when_all_is_submitted;
	expect_ok(writing ? bp_sync(file) : bp_prefetch_pages(file, numbers, BATCH));
	fail_at(SITE("the victim"), "has survived");
}

static bool set_up(enum ending how, bool writes, unsigned flags)
{
	if (!require_rings())
		return false;
	/* The only I/O lock is then the victim's. */
	allow_rings(false);
	ending = how;
	writing = writes;
	orphan = shared_memory(sizeof(*orphan));
	replace_pool((struct bp_config){.page_size = BIG, .size_bytes = 8 * BATCH * BIG});
	for (uint64_t i = 0; i < BATCH; i++)
		numbers[i] = 2 * i;
	bystander = open_pages("bystander", 1);
	file = open_file("data", BP_RDWR | BP_CREATE | BP_DIRECT | flags);
	expect_ok(bp_extend(file, 2 * BATCH * BIG));
	change_pages(file, 0, 2 * BATCH, ORIGINAL);
	return true;
}

/* Returns as soon as the victim's address space has gone. */
static void lose_victim(void)
{
	siginfo_t info;
	char byte;

	expect(bp_evict(test_pool, "data", NULL) > 0);
	for (uint64_t i = 0; writing && i < BATCH; i++) {
		bp_page page;

		expect_ok(bp_get(file, numbers[i], BP_OVERWRITE, &page));
		memset(page.data, CHANGED, BIG - 8);
		expect_ok(bp_put(&page));
	}
	victim = child_start(run_victim, NULL);
	if (ending == EXEC)
		expect_eq(read(victim.paused_fd, &byte, 1), 0);
	else
		expect_ok(waitid(P_PID, (id_t)victim.pid, &info, WEXITED | WNOWAIT));
}

static void await_last_io(void)
{
	int fd = open(segment_path(test_pool_name), O_RDWR | O_CLOEXEC);

	for (;;) {
		struct flock lock = {.l_type = F_WRLCK, .l_start = FIRST_IO_LOCK};

		expect_ok(fcntl(fd, F_OFD_GETLK, &lock));
		if (lock.l_type == F_UNLCK)
			break;
		(void)usleep(500);
	}
	expect_ok(close(fd));
}

static void end_orphan(void)
{
	if (*orphan)
		expect_ok(kill(*orphan, SIGKILL));
	*orphan = 0;
}

static void clear_up(void)
{
	child_kill(&victim);
	end_orphan();
	expect_pages(bystander, 0, 1, ORIGINAL);
	expect_sound(test_pool);
}

/* Takes the victim's last pages and fills them, as fast as the pool allows. */
static void take_pages(bp_page *pages, int byte)
{
	/* A get that may not wait repairs at once, while one that waits would sleep first. */
	expect_ok(try_page(bystander, 0, BP_READ));
	for (uint64_t i = 0; i < RACED; i++) {
		expect_ok(bp_get(file, numbers[BATCH - 1 - i], BP_OVERWRITE, &pages[i]));
		memset(pages[i].data, byte, BIG - 8);
	}
}

static void put_pages(bp_page *pages)
{
	for (uint64_t i = 0; i < RACED; i++)
		expect_ok(bp_put(&pages[i]));
}

static size_t count_bytes(const char *data, int byte)
{
	size_t count = 0;

	for (size_t i = 0; i < BIG - 8; i++)
		count += data[i] == byte;
	return count;
}

static size_t count_stored(uint64_t number, int byte)
{
	static char data[BIG];

	read_stored("data", data, number * BIG, BIG);
	return count_bytes(data, byte);
}

START_TEST(late_read_lands_in_nobodys_page)
{
	bp_page pages[RACED];

	if (!set_up(endings[_i], false, 0))
		return;
	for (unsigned round = test_rounds(3); round > 0; round--) {
		lose_victim();
		take_pages(pages, SCRIBBLE);
		await_last_io();
		for (uint64_t i = 0; i < RACED; i++) {
			expect_eq(count_bytes(pages[i].data, SCRIBBLE), BIG - 8);
			fill_page(&pages[i], ORIGINAL);
		}
		put_pages(pages);
		clear_up();
		expect_pages(file, 0, 2 * BATCH, ORIGINAL);
	}
}
END_TEST

START_TEST(late_write_takes_no_uncommitted_bytes)
{
	bp_page pages[RACED];

	if (!set_up(endings[_i], true, 0))
		return;
	for (unsigned round = test_rounds(3); round > 0; round--) {
		lose_victim();
		take_pages(pages, SCRIBBLE);
		await_last_io();
		for (uint64_t i = 0; i < RACED; i++) {
			expect_eq(count_stored(pages[i].number, SCRIBBLE), 0);
			expect_ok(bp_undo(&pages[i]));
		}
		clear_up();
	}
}
END_TEST

/* With checksums the victim writes copies, which keep the older bytes. */
START_TEST(late_write_does_not_follow_a_newer_one)
{
	bp_page pages[RACED];

	if (!set_up(endings[_i], true, BP_CHECKSUM))
		return;
	lose_victim();
	take_pages(pages, NEWER);
	put_pages(pages);
	expect_ok(bp_sync(file));
	await_last_io();
	for (uint64_t i = 0; i < BATCH; i++)
		expect_eq(count_stored(numbers[i], i < BATCH - RACED ? CHANGED : NEWER), BIG - 8);
	child_kill(&victim);
	end_orphan();
	expect_eq(bp_verify(test_pool, "data", 0, NULL, NULL), 0);
}
END_TEST

START_TEST(only_pages_in_flight_wait_for_the_ring)
{
	bp_page page;

	if (!set_up(KILLED_WITH_BARE_CHILD, _i, 0))
		return;
	lose_victim();
	expect_pages(bystander, 0, 1, ORIGINAL);
	change_pages(bystander, 0, 1, ORIGINAL);
	for (uint64_t i = 0; i < BATCH; i++)
		expect_error(try_page(file, numbers[i], BP_OVERWRITE), EAGAIN);
	expect_ok(bp_set_timeout(test_pool, 20));
	expect_error(bp_get(file, 0, BP_WRITE, &page), ETIMEDOUT);
	expect_error(bp_truncate(file, 0), ETIMEDOUT);
	expect_ok(bp_set_timeout(test_pool, -1));

	struct child waiter = start_waiter(file, 0, BP_WRITE);

	end_orphan();
	child_await(&waiter);
	child_finish(&waiter);
	for (uint64_t i = 0; i < BATCH; i++)
		expect_ok(try_page(file, numbers[i], BP_WRITE));
	clear_up();
}
END_TEST

START_TEST(pool_is_sound_while_io_is_in_flight)
{
	if (!set_up(KILLED_WITH_BARE_CHILD, _i, 0))
		return;
	lose_victim();
	expect_ok(bp_set_timeout(test_pool, 5000));
	expect_sound(test_pool);
	expect_ok(bp_checkpoint(test_pool));
	expect_ok(bp_set_timeout(test_pool, -1));
	clear_up();
}
END_TEST

START_TEST(ring_of_the_dead_does_not_keep_the_pool_in_use)
{
	if (!set_up(KILLED, _i, 0))
		return;
	lose_victim();
	expect_ok(bp_detach(test_pool));
	test_pool = NULL;
	expect_ok(bp_remove(test_pool_name, 0));
	child_kill(&victim);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, late_read_lands_in_nobodys_page, endings);
	add_table_test(tests, late_write_takes_no_uncommitted_bytes, endings);
	add_table_test(tests, late_write_does_not_follow_a_newer_one, endings);
	tcase_add_loop_test(tests, only_pages_in_flight_wait_for_the_ring, 0, 2);
	tcase_add_loop_test(tests, pool_is_sound_while_io_is_in_flight, 0, 2);
	tcase_add_loop_test(tests, ring_of_the_dead_does_not_keep_the_pool_in_use, 0, 2);
}
