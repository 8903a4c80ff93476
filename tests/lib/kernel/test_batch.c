/* Tests that a page fares in a batch as it does alone: by ring, by single calls, and buffered. */
#include "tests/lib/kernel/rings.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The batch is made of runs of two pages, with a gap after each. */
#define LISTED 40U
#define PAGES UINT64_C(60)
#define SPOILT UINT64_C(30) /* The first page of a run in the middle. */

enum way {
	BY_RING,
	SINGLY,
	BUFFERED,
	WAYS
};
enum fault {
	NO_FAULT,
	FAIL,
	SHORTEN
};

static bp_file *file;
static ino_t inode;
static uint64_t numbers[LISTED];
static enum fault fault;
static unsigned faults_made;
static unsigned syncs;
static void (*before_write)(uint64_t number);

/* Returns what is to happen to a transfer. */
static enum fault observe(int fd, uint64_t offset, bool writing)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || status.st_ino != inode)
		return NO_FAULT;
	if (writing && before_write)
		before_write(offset / PAGE);
	if (offset != SPOILT * PAGE)
		return NO_FAULT;
	faults_made += fault != NO_FAULT;
	return fault;
}

static void spoil_request(struct io_uring_sqe *request)
{
	enum fault what = observe(request->fd, request->off, request->opcode == IORING_OP_WRITEV);
	static struct iovec part;

	if (what == FAIL)
		request->fd = -1;
	if (what == SHORTEN) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		part = (struct iovec){((struct iovec *)(uintptr_t)request->addr)->iov_base, PAGE};
		request->addr = (uintptr_t)&part;
		request->len = 1;
	}
}

static ssize_t transfer(int fd, const struct iovec *parts, int count, off_t offset, bool writing)
{
	enum fault what = observe(fd, (uint64_t)offset, writing);
	struct iovec part = {parts->iov_base, PAGE};

	if (what == FAIL) {
		errno = EIO;
		return -1;
	}
	return (writing ? pwritev2 : preadv2)(fd, what == SHORTEN ? &part : parts,
					      what == SHORTEN ? 1 : count, offset, 0);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc has reserved names. */
ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	return transfer(fd, parts, count, offset, true);
}

ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	return transfer(fd, parts, count, offset, false);
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset)
{
	return transfer(fd, &(struct iovec){(void *)data, length}, 1, offset, true);
}

ssize_t pread(int fd, void *data, size_t length, off_t offset)
{
	return transfer(fd, &(struct iovec){data, length}, 1, offset, false);
}

int fdatasync(int fd)
{
	syncs++;
	return (int)syscall(SYS_fdatasync, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static bool set_up(enum way way, unsigned flags, uint64_t bytes)
{
	struct stat status;

	if (way == BY_RING ? !require_rings() : way == SINGLY && !direct_works())
		return false;
	allow_rings(way == BY_RING);
	use_pool_of(512);
	make_file("data", bytes, flags & BP_CHECKSUM ? ZEROS : ORIGINAL);
	expect_ok(stat("data", &status));
	inode = status.st_ino;
	file = open_file("data", BP_RDWR | flags | (way == BUFFERED ? 0 : BP_DIRECT));
	for (uint64_t i = 0; i < LISTED; i++)
		numbers[i] = i / 2 * 3 + i % 2;
	rings.before_request = spoil_request;
	return true;
}

static void expect_way(enum way way)
{
	expect_eq(rings.requests > 0, way == BY_RING);
}

static void change_listed(void)
{
	for (unsigned i = 0; i < LISTED; i++)
		change_pages(file, numbers[i], 1, CHANGED);
}

static void expect_listed_stored(void)
{
	fault = NO_FAULT;
	for (uint64_t number = 0; number < PAGES - 1; number++)
		expect_stored("data", number * PAGE, PAGE, number % 3 == 2 ? ORIGINAL : CHANGED);
}

static void expect_listed_cached(void)
{
	uint64_t reads = stat_of("reads");

	for (unsigned i = 0; i < LISTED; i++)
		expect_pages(file, numbers[i], 1, ORIGINAL);
	expect_eq(stat_of("reads"), reads);
}

START_TEST(failed_read_spoils_only_its_run)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	fault = FAIL;
	expect_error(bp_prefetch_pages(file, numbers, LISTED), EIO);
	expect_eq(stat_of("reads"), LISTED - 2);
	expect_error(try_page(file, SPOILT, BP_READ), EIO);
	fault = NO_FAULT;
	expect_pages(file, SPOILT, 2, ORIGINAL);
	expect_listed_cached();
	expect_way(_i);
}
END_TEST

START_TEST(failed_write_leaves_its_pages_dirty)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	change_listed();
	fault = FAIL;
	expect_error(bp_sync(file), EIO);
	fault = NO_FAULT;
	expect_eq(info_of("data").write_error, EIO);
	expect_eq(stat_of("write_errors"), 2);
	/* Single direct writes stop at the first that fails. */
	expect_eq(info_of("data").dirty, _i == SINGLY ? LISTED / 2 : 2);
	expect_stored("data", SPOILT * PAGE, 2 * PAGE, ORIGINAL);
	expect_ok(bp_sync(file));
	expect_listed_stored();
	expect_way(_i);
}
END_TEST

START_TEST(short_transfers_are_resumed)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	fault = SHORTEN;
	expect_ok(bp_prefetch_pages(file, numbers, LISTED));
	expect_listed_cached();
	change_listed();
	expect_ok(bp_sync(file));
	expect_eq(faults_made, 2);
	expect_listed_stored();
	expect_way(_i);
}
END_TEST

START_TEST(requests_that_the_kernel_refuses_go_singly)
{
	if (!set_up(BY_RING, 0, PAGES * PAGE))
		return;
	rings.refuse_from = 1;
	expect_ok(bp_prefetch_pages(file, numbers, LISTED));
	expect_listed_cached();
	expect(rings.requests > 0 && rings.requests < LISTED / 2);
	rings.refuse_from = rings.requests = 0;
	change_listed();
	expect_ok(bp_sync(file));
	expect_eq(rings.requests, LISTED / 2);
	expect_listed_stored();
}
END_TEST

START_TEST(partial_last_page_keeps_its_length)
{
	const uint64_t last = PAGES - 2;
	bp_page page;

	if (!set_up(_i, 0, last * PAGE + 100))
		return;
	expect_ok(bp_prefetch_pages(file, numbers, LISTED));
	expect_ok(bp_get(file, last, BP_READ, &page));
	expect_eq(stat_of("reads"), LISTED);
	expect_pattern(page.data, last * PAGE, 100, ORIGINAL);
	expect_pattern((char *)page.data + 100, 0, PAGE - 100, ZEROS);
	expect_ok(bp_put(&page));
	for (unsigned i = 0; i < LISTED; i++)
		write_pattern(file, numbers[i] * PAGE, 100, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(stored_size("data"), last * PAGE + 100);
	for (unsigned i = 0; i < LISTED; i++)
		expect_stored("data", numbers[i] * PAGE, 100, CHANGED);
	expect_way(_i);
}
END_TEST

START_TEST(file_cut_by_an_outsider_is_noticed)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	expect_ok(truncate("data", SPOILT * PAGE + PAGE));
	expect_error(bp_prefetch_pages(file, numbers, LISTED), ESTALE);
	expect_error(try_page(file, SPOILT + 1, BP_READ), ESTALE);
	expect_pages(file, 0, SPOILT, ORIGINAL);
	expect_way(_i);
}
END_TEST

START_TEST(bad_checksum_is_left_for_the_get_of_its_page)
{
	if (!set_up(_i, BP_CHECKSUM, PAGES * PAGE))
		return;
	change_listed();
	expect_eq(bp_evict(test_pool, "data", NULL), LISTED);
	expect_eq(bp_verify(test_pool, "data", 0, NULL, NULL), 0);
	write_stored("data", "\0", SPOILT * PAGE + 9, 1);
	expect_ok(bp_prefetch_pages(file, numbers, LISTED));

	uint64_t reads = stat_of("reads");

	for (unsigned i = 0; i < LISTED; i++)
		if (numbers[i] != SPOILT)
			expect_read(file, numbers[i] * PAGE, PAGE - 8, CHANGED);
	expect_eq(stat_of("reads"), reads);
	expect_error(try_page(file, SPOILT, BP_READ), EBADMSG);
	expect_way(_i);
}
END_TEST

static void expect_log_first(uint64_t number)
{
	if (number < SPOILT)
		return;
	expect_eq(stat_of("log_syncs"), 1);
	expect_stored("wal", 0, PAGE, CHANGED);
}

/* Only the later pages wait for the log, so the batch's first page does not bring its sync. */
START_TEST(log_is_synced_before_a_page_amid_others)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	bp_file *wal = open_pages("wal", 1);

	change_listed();
	change_pages(wal, 0, 1, CHANGED);
	for (unsigned i = LISTED / 2; i < LISTED; i++) {
		bp_page page;

		expect_ok(bp_get(file, numbers[i], BP_WRITE, &page));
		expect_ok(bp_write_after(&page, wal));
		expect_ok(bp_put(&page));
	}
	before_write = expect_log_first;
	expect_ok(bp_sync(file));
	expect_listed_stored();
	expect_way(_i);
}
END_TEST

static void expect_journal_first(uint64_t number)
{
	expect(number != SPOILT || syncs > 0);
}

/* The journal is stored for all but one page in the middle. */
START_TEST(journal_is_synced_before_a_page_amid_others)
{
	if (!set_up(_i, BP_DURABLE, PAGES * PAGE))
		return;
	for (unsigned i = 0; i < LISTED; i++)
		if (numbers[i] != SPOILT)
			change_pages(file, numbers[i], 1, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(info_of("data").dirty, LISTED - 1);
	change_pages(file, SPOILT, 1, CHANGED);
	syncs = 0;
	before_write = expect_journal_first;
	expect_eq(bp_evict(test_pool, "data", NULL), LISTED);
	expect_listed_stored();
	expect_way(_i);
}
END_TEST

START_TEST(held_page_amid_others_obeys_the_time_limit)
{
	if (!set_up(_i, 0, PAGES * PAGE))
		return;
	change_listed();

	struct child holder = start_holder(file, SPOILT, BP_WRITE);

	expect_ok(bp_set_timeout(test_pool, 20));
	expect_error(bp_sync(file), ETIMEDOUT);
	expect_ok(bp_set_timeout(test_pool, -1));
	expect_stored("data", SPOILT * PAGE, PAGE, ORIGINAL);
	child_finish(&holder);
	expect_ok(bp_sync(file));
	expect_listed_stored();
	expect_way(_i);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, failed_read_spoils_only_its_run, 0, WAYS);
	tcase_add_loop_test(tests, failed_write_leaves_its_pages_dirty, 0, WAYS);
	tcase_add_loop_test(tests, short_transfers_are_resumed, 0, WAYS);
	tcase_add_test(tests, requests_that_the_kernel_refuses_go_singly);
	tcase_add_loop_test(tests, partial_last_page_keeps_its_length, 0, WAYS);
	tcase_add_loop_test(tests, file_cut_by_an_outsider_is_noticed, 0, WAYS);
	tcase_add_loop_test(tests, bad_checksum_is_left_for_the_get_of_its_page, 0, WAYS);
	tcase_add_loop_test(tests, log_is_synced_before_a_page_amid_others, 0, WAYS);
	tcase_add_loop_test(tests, journal_is_synced_before_a_page_amid_others, 0, WAYS);
	tcase_add_loop_test(tests, held_page_amid_others_obeys_the_time_limit, 0, WAYS);
}
