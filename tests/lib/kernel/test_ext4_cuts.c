/*
 * Tests power cuts on real ext4: the loop disk is copied at the cut, and the next run has the copy.
 *
 * The copy lacks all that the kernel had only cached. The long mode makes 1,000 cuts.
 */
#include "tests/lib/durable/folder.h"
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define IMAGE_BYTES (16 << 20)
#define ACCOUNTS (BUFFERS + 32)
#define WORKERS 3U
#define BODY 1500 /* These bytes follow a page's count, and span several sectors. */
#define MOST_HISTORY 200U
#define MOST_COMMITS 1500

static const unsigned flag_sets[] = {0, BP_CHECKSUM, BP_DIRECT, BP_CHECKSUM | BP_DIRECT};
static unsigned flags;
static uint64_t random_state;

/* The first page of "total". Each commit changes it together with one account. */
struct total {
	uint64_t commits;
	uint64_t history_pages;
	uint64_t edition; /* The file "current" had this one before it was noted here. */
};

static struct {
	_Atomic uint64_t commits; /* Since the last cut. */
	_Atomic uint64_t synced[WORKERS];
} * progress;

static uint64_t below(uint64_t limit)
{
	return random_below(&random_state, limit);
}

static bp_file *open_ledger(const char *path)
{
	return open_file(path, DURABLE | flags);
}

/* An append grows the file at once, so a cut or a kill before its put leaves a page of zeros. */
static void add_history_page(bp_file *history, uint64_t number, bp_page *page)
{
	if (bp_size(history) > (int64_t)(number * PAGE))
		expect_ok(bp_get(history, number, BP_WRITE, page));
	else
		expect_ok(bp_append(history, page));
	expect_eq(page->number, number);
}

static uint64_t commit(bp_file *accounts, bp_file *totals, bp_file *history)
{
	bp_page pages[3];
	size_t count = 2;

	expect_ok(bp_get(accounts, below(below(2) ? ACCOUNTS : 8), BP_WRITE, &pages[0]));
	expect_ok(bp_get(totals, 0, BP_WRITE, &pages[1]));

	uint64_t *account = pages[0].data;
	struct total *total = pages[1].data;
	uint64_t commits = ++total->commits;

	memset(account + 1, (uint8_t)++ * account, BODY);
	if (total->history_pages < MOST_HISTORY && below(100) == 0) {
		add_history_page(history, total->history_pages, &pages[count++]);
		*(uint64_t *)pages[2].data = ++total->history_pages;
	}
	expect_ok(bp_put_all((bp_page *[]){&pages[0], &pages[1], &pages[2]}, count));
	return commits;
}

static void publish_edition(bp_file *totals)
{
	bp_file *file = open_file("fs/next", DURABLE);
	uint64_t edition;

	expect_eq(bp_pread(totals, &edition, 8, offsetof(struct total, edition)), 8);
	edition++;
	expect_eq(bp_pwrite(file, &edition, 8, 0), 8);
	expect_ok(bp_rename(test_pool, "fs/next", "fs/current"));

	bp_page page;

	expect_ok(bp_get(totals, 0, BP_WRITE, &page));
	((struct total *)page.data)->edition = edition;
	expect_ok(bp_put(&page));
	expect_ok(bp_close(file));
}

static void work(void *arg)
{
	unsigned worker = *(unsigned *)arg;
	bp_file *accounts = open_ledger("fs/accounts");
	bp_file *totals = open_ledger("fs/total");
	bp_file *history = open_ledger("fs/history");

	random_state = below(UINT64_MAX) + worker;
	for (;; progress->commits++) {
		uint64_t commits = commit(accounts, totals, history);

		if (below(40) == 0) {
			expect_ok(bp_sync(accounts));
			progress->synced[worker] = commits;
		}
		if (worker == 0 && below(60) == 0)
			publish_edition(totals);
	}
}

/* The kernel may write back any part of any file at any time. */
static void write_back_some(void)
{
	static const char *const paths[] = {"fs/accounts", "fs/total", "fs/history",
					    "fs/bufpool.journal"};
	int fd = open(paths[below(COUNT_OF(paths))], O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	expect_ok(sync_file_range(fd, (off_t)(below(2) * below(ACCOUNTS) * PAGE), 16 * PAGE,
				  SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
	expect_ok(close(fd));
}

static void run_until_cut(void)
{
	struct child workers[WORKERS];
	uint64_t commits = below(MOST_COMMITS);

	expect_ok(bp_set(test_pool, "journal_size", 512 << 10));
	progress->commits = 0;
	for (unsigned i = 0; i < WORKERS; i++)
		workers[i] = child_start(work, &i);
	while (progress->commits < commits) {
		expect_eq(waitpid(-1, NULL, WNOHANG), 0);
		write_back_some();
		(void)usleep(500);
	}
	for (unsigned i = 0; i < WORKERS; i++)
		expect_ok(kill(workers[i].pid, SIGKILL));
	for (unsigned i = 0; i < WORKERS; i++)
		child_kill(&workers[i]);
	write_back_some();
}

static void reboot_from_copy(void)
{
	static char copy[IMAGE_BYTES];
	int fd = open("disk/image", O_RDONLY | O_CLOEXEC);
	void *image = mmap(NULL, IMAGE_BYTES, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);

	expect(image != MAP_FAILED);
	/* The kernel may write during a pass, and the copy must be of one moment. */
	while (memcmp(copy, image, IMAGE_BYTES) != 0)
		memcpy(copy, image, IMAGE_BYTES);
	expect_ok(munmap(image, IMAGE_BYTES));
	expect_ok(close(fd));
	lose_segment();
	expect_ok(umount("fs"));
	expect_ok(unlink("disk/image"));
	write_stored("disk/image", copy, 0, IMAGE_BYTES);
	expect(mount_image(PAGE));
}

static uint64_t sum_accounts(bp_file *accounts)
{
	uint64_t sum = 0;
	bp_page page;

	expect_eq(bp_size(accounts), ACCOUNTS * PAGE);
	for (uint64_t number = 0; number < ACCOUNTS; number++) {
		expect_ok(bp_get(accounts, number, BP_READ, &page));

		const uint64_t *account = page.data;

		for (size_t i = 0; i < BODY; i++)
			expect_eq(((const uint8_t *)(account + 1))[i], (uint8_t)*account);
		sum += *account;
		expect_ok(bp_put(&page));
	}
	return sum;
}

static void check_history(bp_file *history, uint64_t committed)
{
	uint64_t pages = committed + (bp_size(history) > (int64_t)(committed * PAGE));
	uint64_t value;

	expect_eq(bp_size(history), pages * PAGE);
	for (uint64_t number = 0; number < pages; number++) {
		expect_eq(bp_pread(history, &value, 8, number * PAGE), 8);
		expect_eq(value, number < committed ? number + 1 : 0);
	}
}

/* Returns the number of commits that the files hold. */
static uint64_t audit(void)
{
	bp_file *files[] = {open_file("fs/total", BP_RDONLY | flags),
			    open_file("fs/accounts", BP_RDONLY | flags),
			    open_file("fs/history", BP_RDONLY | flags)};
	struct total total;
	uint64_t value;

	expect_eq(bp_pread(files[0], &total, sizeof(total), 0), sizeof(total));
	expect_eq(sum_accounts(files[1]), total.commits);
	for (unsigned i = 0; i < WORKERS; i++)
		expect(total.commits >= progress->synced[i]);
	check_history(files[2], total.history_pages);
	read_stored("fs/current", &value, 0, 8);
	expect(value == total.edition || value == total.edition + 1);
	for (int i = 0; i < COUNT_OF(files); i++)
		expect_ok(bp_close(files[i]));
	return total.commits;
}

static void make_ledger(void *unused)
{
	(void)unused;
	bp_file *totals = open_ledger("fs/total");

	expect_ok(bp_extend(totals, PAGE));
	expect_ok(bp_extend(open_ledger("fs/accounts"), ACCOUNTS * PAGE));
	open_ledger("fs/history");
	publish_edition(totals);
	expect_ok(bp_sync(totals));
}

START_TEST(files_are_as_at_one_moment_after_each_cut)
{
	unsigned cuts = test_rounds(1) > 1 ? 1000 / COUNT_OF(flag_sets) : 2;

	if (!mount_ext4(IMAGE_BYTES))
		return;
	flags = flag_sets[_i];
	random_state = test_seed() * COUNT_OF(flag_sets) + (unsigned)_i;
	progress = shared_memory(sizeof(*progress));
	child_run(make_ledger, NULL);
	for (unsigned cut = 0; cut < cuts; cut++) {
		run_until_cut();
		reboot_from_copy();
		/* Every other cut comes again, just after the recovery. */
		if (cut % 2) {
			uint64_t commits = audit();

			reboot_from_copy();
			expect_eq(audit(), commits);
		} else {
			(void)audit();
		}
	}
}
END_TEST

static void append_and_die(void *unused)
{
	(void)unused;
	bp_file *totals = open_ledger("fs/total");
	bp_page page;

	add_history_page(open_ledger("fs/history"), 0, &page);
	*(uint64_t *)page.data = 1;
	expect_ok(bp_sync(totals));
	_exit(0);
}

START_TEST(cut_between_an_append_and_its_put_leaves_a_page_of_zeros)
{
	if (!mount_ext4(IMAGE_BYTES))
		return;
	progress = shared_memory(sizeof(*progress));
	child_run(make_ledger, NULL);
	child_run(append_and_die, NULL);
	reboot_from_copy();
	expect_eq(audit(), 0);
	expect_eq(bp_size(open_ledger("fs/history")), PAGE);
}
END_TEST

/* Leaves the file with a newer time in memory than on the disk. */
static void write_until_later(const char *path)
{
	struct stat before;
	struct stat after;
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	expect_ok(syncfs(fd));
	expect_ok(fstat(fd, &before));
	do {
		expect_eq(pwrite(fd, "x", 1, 0), 1);
		expect_ok(fstat(fd, &after));
	} while (memcmp(&before.st_mtim, &after.st_mtim, sizeof(after.st_mtim)) == 0);
	expect_ok(close(fd));
}

static void change_and_die(void *unused)
{
	(void)unused;
	bp_file *file = open_file("fs/20", DURABLE);

	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_sync(file));
	_exit(0);
}

/* A service's start often sets the modes or owners of its files, before anything opens them. */
START_TEST(chmod_after_a_cut_that_took_a_time_back_is_no_restore)
{
	char path[16];

	if (!mount_ext4(IMAGE_BYTES))
		return;
	/* ext4 stores the times of a whole block of inodes, so the file needs idle neighbours. */
	for (int i = 0; i < 40; i++) {
		(void)snprintf(path, sizeof(path), "fs/%d", i);
		make_file(path, PAGE, ZEROS);
	}
	expect_ok(mount(NULL, "fs", NULL, MS_REMOUNT | MS_LAZYTIME, NULL));
	write_until_later("fs/20");
	child_run(change_and_die, NULL);
	reboot_from_copy();
	expect_ok(chmod("fs/20", 0600));
	expect_eq(bp_recover("fs", 0), 1);
	expect_stored("fs/20", 0, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, chmod_after_a_cut_that_took_a_time_back_is_no_restore);
	tcase_add_test(tests, cut_between_an_append_and_its_put_leaves_a_page_of_zeros);
	add_table_test(tests, files_are_as_at_one_moment_after_each_cut, flag_sets);
}
