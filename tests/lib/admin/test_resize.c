/* Tests resizing a live pool. tests/crash/operations.c covers kills during a resize. */
#include "tests/support/fault.h"
#include "tests/support/sandbox.h"

#include "lib/base/handle.h"
#include "lib/base/session.h"
#include "shm/base/parts.h"
#include "shm/table/hash.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB (INT64_C(1) << 20)
#define SMALLEST 16

static int resize_to(uint64_t buffers)
{
	return bp_resize(test_pool, (int64_t)(buffers * PAGE), 0, NULL, NULL);
}

/* Opens a file whose pages lie in the last buffers of the pool, with all others free. */
static bp_file *open_on_top(uint64_t pages)
{
	bp_file *file = open_pages("data", pages);

	expect_pages(open_pages("filler", BUFFERS - pages), 0, BUFFERS - pages, ORIGINAL);
	expect_pages(file, 0, pages, ORIGINAL);
	expect_eq(bp_evict(test_pool, "filler", NULL), BUFFERS - pages);
	return file;
}

static void expect_holder_named(const struct child *holder)
{
	char text[32];

	(void)snprintf(text, sizeof(text), "process %d", holder->pid);
	expect_message(text);
}

START_TEST(sizes_are_checked)
{
	const int64_t page = PAGE;
	const int64_t bad[] = {INT64_MIN, -page, 0, SMALLEST * page - 1, MIB + page, INT64_MAX};

	replace_pool((struct bp_config){.max_size_bytes = MIB});
	for (int i = 0; i < COUNT_OF(bad); i++) {
		expect_error(bp_resize(test_pool, bad[i], 0, NULL, NULL), EINVAL);
		expect_message("1024 KiB");
	}
	expect_error(bp_resize(test_pool, INT64_MAX, BP_RELATIVE, NULL, NULL), EINVAL);
	expect_error(bp_resize(test_pool, INT64_MIN, BP_RELATIVE, NULL, NULL), EINVAL);
	expect_error(bp_resize(test_pool, MIB, ~BP_RELATIVE, NULL, NULL), EINVAL);
	expect_error(bp_resize(NULL, MIB, 0, NULL, NULL), EINVAL);
	expect_eq(stat_of("resizes"), 0);
	expect_ok(bp_resize(test_pool, -3 * page, BP_RELATIVE, NULL, NULL));
	expect_eq(stat_of("buffers"), BUFFERS - 3);
	expect_ok(bp_resize(test_pool, MIB, 0, NULL, NULL));
	expect_eq(stat_of("size_bytes"), MIB);
	expect_eq(stat_of("resizes"), 2);
}
END_TEST

static const char *const policies[] = {"density", "clock", "lru", "lru2"};

/* No miss follows the hits on the hot pages, so no time passes for the policy. */
START_TEST(shrink_keeps_hot_pages_that_came_last)
{
	enum {
		POOL = 2048,
		HOT = 48
	};

	replace_pool((struct bp_config){.size_bytes = POOL * PAGE, .policy = policies[_i]});
	bp_file *file = open_pages("data", POOL);

	expect_pages(file, 0, POOL, ORIGINAL);
	for (int round = 0; round < 3; round++)
		expect_pages(file, POOL - HOT, HOT, ORIGINAL);
	expect_ok(resize_to(2 * HOT));
	expect_ok(bp_stats_reset(test_pool));
	expect_pages(file, POOL - HOT, HOT, ORIGINAL);
	expect_eq(stat_of("misses"), 0);
}
END_TEST

static int note_recent_hits(const struct bp_buffer_info *buffer, void *hits)
{
	if (buffer->path)
		*(uint64_t *)hits = buffer->recent_hits;
	return 0;
}

START_TEST(a_moved_page_keeps_its_recent_hits)
{
	bp_file *file = open_on_top(1);
	uint64_t hits = 0;

	for (int i = 0; i < 100; i++)
		expect_pages(file, 0, 1, ORIGINAL);
	expect_ok(resize_to(SMALLEST));
	expect_ok(bp_buffers(test_pool, note_recent_hits, &hits));
	/* The counts of hits may have been halved meanwhile. */
	expect(hits >= 25);
}
END_TEST

START_TEST(shrink_keeps_the_valuable_and_returns_memory)
{
	enum {
		POOL = 1024,
		HOT = POOL / 8
	};

	replace_pool((struct bp_config){.size_bytes = POOL * PAGE, .policy = policies[_i]});
	bp_file *file = open_pages("data", POOL);

	/* Every eighth page is hot, so they lie all over the pool. */
	for (uint64_t loaded = 0; loaded < POOL; loaded += 8) {
		change_pages(file, loaded, 8, CHANGED);
		for (uint64_t hot = 0; hot <= loaded; hot += 8)
			expect_pages(file, hot, 1, CHANGED);
	}
	int64_t before = segment_bytes();

	expect_ok(resize_to(2 * HOT));
	expect_eq(before - segment_bytes(), (POOL - 2 * HOT) * PAGE);
	expect_eq(stat_of("used"), 2 * HOT);
	expect_ok(bp_stats_reset(test_pool));
	for (uint64_t hot = 0; hot < POOL; hot += 8)
		expect_pages(file, hot, 1, CHANGED);
	/* The policy may drop the newest hot pages, which have had few hits so far. */
	ck_assert_uint_le(stat_of("misses"), 4);
	expect_pages(file, 0, POOL, CHANGED);
	expect_eq(before - segment_bytes(), (POOL - 2 * HOT) * PAGE);
	expect_ok(bp_close(file));
	expect_stored("data", 0, POOL * PAGE, CHANGED);
}
END_TEST

START_TEST(chains_stay_short_after_growing_100_times)
{
	const uint32_t pages = 100 * BUFFERS;
	const struct segment *seg = &test_pool->seg;
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE);
	uint64_t steps = 0;

	expect_ok(bp_truncate(file, pages * PAGE));
	expect_pages(file, 0, BUFFERS, ZEROS);
	expect_ok(resize_to(pages));
	for (uint64_t number = 0; number < pages; number++)
		expect_ok(try_page(file, number, BP_READ));
	expect_eq(stat_of("misses"), pages);
	for (uint32_t id = 1; id <= pages; id++)
		for (uint32_t at = *hash_bucket(seg, hash_of(seg->buffers[id].tag)); at != id;
		     at = seg->buffers[at].hash_next) {
			expect(at != 0);
			steps++;
		}
	ck_assert_uint_lt(steps, pages / 2);
}
END_TEST

/* A resizer has died just after it began to split every partition. */
START_TEST(others_finish_a_split_a_step_at_a_time)
{
	const uint32_t pages = 20000;
	const uint32_t mask = (uint32_t)hash_buckets_for(4 * pages) - 1;

	use_pool_of(pages);

	struct segment *seg = &test_pool->seg;
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE);
	uint32_t before = seg->header->bucket_masks[0];

	expect_ok(bp_truncate(file, pages * PAGE));
	expect_pages(file, 0, pages, ZEROS);
	expect_ok(segment_reserve_tables(seg, 4 * pages));
	seg->header->buffer_top = 4 * pages;
	for (uint32_t i = 0; i < PARTITIONS; i++)
		seg->header->partitions[i].next_mask = mask;
	for (uint32_t id = 1; id <= pages; id++) {
		uint64_t tag = seg->buffers[id].tag;

		expect_eq(hash_lookup(&current_session->thread, tag), id);
		if (id == 1)
			expect_eq(seg->header->bucket_masks[hash_of(tag) % PARTITIONS], before);
	}
	for (uint32_t i = 0; i < PARTITIONS; i++)
		expect_eq(seg->header->bucket_masks[i], mask);
}
END_TEST

/* Held pages */

static int cancel_when_held(const struct bp_resize_progress *progress, void *holder)
{
	expect(progress->done <= progress->total);
	if (!progress->held_path)
		return 0;
	expect_eq(progress->holder_pid, ((struct child *)holder)->pid);
	expect_eq(progress->held_page, 2);
	ck_assert_ptr_nonnull(strstr(progress->held_path, "/data"));
	return 1;
}

static int pause_once_held(const struct bp_resize_progress *progress, void *paused)
{
	if (progress->held_path && !*(bool *)paused) {
		*(bool *)paused = true;
		child_pause();
	}
	return 0;
}

static void shrink_with_a_pause(void *unused)
{
	(void)unused;
	expect_ok(bp_resize(test_pool, SMALLEST * PAGE, 0, pause_once_held, &(bool){false}));
}

static const unsigned hold_modes[] = {BP_PIN, BP_READ, BP_WRITE};

START_TEST(held_page_delays_only_the_resize)
{
	bp_file *file = open_on_top(4);
	struct child holder = start_holder(file, 2, hold_modes[_i]);

	expect_ok(bp_set_timeout(test_pool, 1));
	expect_error(resize_to(SMALLEST), ETIMEDOUT);
	expect_message("page 2 of");
	expect_holder_named(&holder);
	expect_eq(stat_of("buffers"), BUFFERS);
	expect_ok(bp_set_timeout(test_pool, -1));
	expect_error(bp_resize(test_pool, SMALLEST * PAGE, 0, cancel_when_held, &holder),
		     ECANCELED);
	expect_eq(stat_of("buffers"), BUFFERS);
	expect_eq(stat_of("used"), 4);

	struct child resizer = child_start_paused(shrink_with_a_pause, NULL);

	expect_error(resize_to(BUFFERS), EBUSY);
	expect_holder_named(&resizer);
	expect_eq(try_page(file, 2, BP_READ), hold_modes[_i] == BP_WRITE ? -EAGAIN : 0);
	child_resume(&resizer);
	change_pages(open_pages("other", BUFFERS), 0, BUFFERS, CHANGED);
	child_finish(&holder);
	child_join(&resizer);
	expect_eq(stat_of("buffers"), SMALLEST);
	expect_pages(file, 2, 1, hold_modes[_i] == BP_WRITE ? CHANGED : ORIGINAL);
}
END_TEST

START_TEST(own_page_is_no_hang_and_a_dead_holder_no_obstacle)
{
	bp_file *file = open_on_top(4);
	bp_page page;

	expect_ok(bp_get(file, 2, hold_modes[_i], &page));
	expect_error(resize_to(SMALLEST), EDEADLK);
	expect_ok(bp_put(&page));

	struct child holder = start_holder(file, 2, hold_modes[_i]);

	child_kill(&holder);
	expect_ok(resize_to(SMALLEST));
	expect_pages(file, 0, 4, ORIGINAL);
}
END_TEST

START_TEST(killed_shrink_leaves_a_working_pool)
{
	bp_file *file = open_on_top(4);
	int64_t before = segment_bytes();
	struct child holder = start_holder(file, 2, BP_PIN);
	struct child resizer = child_start_paused(shrink_with_a_pause, NULL);

	child_kill(&resizer);
	expect_error(bp_resize(test_pool, 2 * PAGE * SMALLEST, 0, cancel_when_held, &holder),
		     ECANCELED);
	expect_eq(stat_of("buffers"), SMALLEST);
	child_finish(&holder);
	expect_sound(test_pool);
	/* The page that was left above the new size must be saved like any other. */
	expect_eq(bp_save(test_pool, "list"), 4);
	expect_eq(bp_evict(test_pool, "data", NULL), 4);
	expect_ok(resize_to(2 * SMALLEST));
	expect_eq(before - segment_bytes(), (BUFFERS - 2 * SMALLEST) * PAGE);
	expect_pages(file, 0, 4, ORIGINAL);
}
END_TEST

#define CUT (PAGE + PAGE / 2)

static void cut_file(void *unused)
{
	(void)unused;
	expect_ok(bp_truncate(open_file("data", BP_RDWR), CUT));
}

static int waits_for_page(const struct bp_thread_info *thread, void *number)
{
	return thread->wait_path && thread->wait_page == *(uint64_t *)number;
}

static void await_waiter_for(uint64_t number)
{
	while (bp_threads(test_pool, waits_for_page, &number) == 0)
		expect_ok(usleep(500));
}

/* The truncation trims the first of these pages, and drops the second. */
static const uint64_t moved_pages[] = {1, 2};

/* A truncation visits pages 2, 3 and 1 twice: to wait for their holders, and then to cut. */
START_TEST(truncation_follows_a_moved_page)
{
	bp_file *file = open_on_top(4);
	uint64_t moved = moved_pages[_i];
	bp_page pages[4];

	expect_ok(bp_get(file, 1, BP_PIN, &pages[1]));
	expect_ok(bp_get(file, 3, BP_WRITE, &pages[3]));

	struct child cutter = child_start(cut_file, NULL);

	await_waiter_for(3);
	expect_ok(bp_get(file, 2, BP_WRITE, &pages[2]));
	expect_ok(bp_undo(&pages[3]));
	await_waiter_for(2);
	if (moved == 1)
		expect_ok(bp_relock(&pages[1], BP_WRITE));
	expect_ok(bp_undo(&pages[3 - moved]));
	await_waiter_for(moved);
	child_stop(&cutter);
	expect_ok(bp_undo(&pages[moved]));
	expect_ok(resize_to(SMALLEST));
	expect_ok(kill(cutter.pid, SIGCONT));
	child_join(&cutter);
	expect_ok(bp_truncate(file, 4 * PAGE));
	expect_read(file, 0, CUT, ORIGINAL);
	expect_read(file, CUT, 4 * PAGE - CUT, ZEROS);
}
END_TEST

/* Under load */

#define COUNTED_PAGES 200

struct load {
	bp_file *counters;
	atomic_bool done;
	atomic_uint steps[4];
	uint64_t counts[COUNTED_PAGES];
};

struct worker {
	struct load *load;
	int role;
	bp_file *own;
	uint64_t random;
};

static void count_under_log(struct worker *worker)
{
	uint64_t number = random_below(&worker->random, COUNTED_PAGES);
	bp_page page;
	bp_page record;

	expect_ok(bp_get(worker->load->counters, number, BP_WRITE, &page));
	expect_ok(bp_get(worker->own, number % 2, BP_WRITE, &record));
	expect_eq(*(uint64_t *)page.data, worker->load->counts[number]);
	*(uint64_t *)record.data = *(uint64_t *)page.data = ++worker->load->counts[number];
	expect_ok(bp_write_after(&page, worker->own));
	expect_ok(bp_put_all((bp_page *[]){&page, &record}, 2));
}

static void read_counter(struct worker *worker)
{
	uint64_t number = random_below(&worker->random, COUNTED_PAGES);
	bp_page page;

	expect_ok(bp_get(worker->load->counters, number, BP_PIN, &page));
	expect_ok(bp_relock(&page, BP_READ));
	expect_eq(*(uint64_t *)page.data, worker->load->counts[number]);
	expect_ok(bp_put(&page));
}

static void append_and_cut(struct worker *worker)
{
	size_t cut = 2 * PAGE + random_below(&worker->random, PAGE);
	bp_page page;

	expect_ok(bp_truncate(worker->own, 0));
	for (int i = 0; i < 4; i++) {
		expect_ok(bp_append(worker->own, &page));
		fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
	expect_ok(bp_truncate(worker->own, cut));
	expect_ok(bp_truncate(worker->own, 4 * PAGE));
	expect_read(worker->own, 0, cut, CHANGED);
	expect_read(worker->own, cut, 4 * PAGE - cut, ZEROS);
}

static void sync_and_check(struct worker *worker)
{
	expect_ok(bp_sync(worker->load->counters));
	expect_sound(test_pool);
}

static void work(void *arg)
{
	static void (*const roles[])(struct worker *) = {count_under_log, read_counter,
							 append_and_cut, sync_and_check};
	struct worker *worker = arg;

	worker->own = open_pages((const char[]){(char)('a' + worker->role), '\0'}, 2);
	child_pause();
	for (; !worker->load->done; worker->load->steps[worker->role]++)
		roles[worker->role](worker);
}

static const uint64_t tier_sizes[] = {0, 64 * PAGE};

START_TEST(nothing_is_lost_under_load)
{
	struct load *load = shared_memory(sizeof(*load));
	struct child children[COUNT_OF(load->steps)];
	uint64_t random = test_seed();

	(void)faults(); /* The children share the shim's state. No fsync reaches the disk. */
	expect_ok(bp_resize_tier(test_pool, tier_sizes[_i]));
	make_file("counters", COUNTED_PAGES * PAGE, ZEROS);
	load->counters = open_file("counters", BP_RDWR);
	for (int role = 0; role < COUNT_OF(children); role++)
		children[role] = child_start_paused(
			work, &(struct worker){load, role, .random = random + role});
	for (int role = 0; role < COUNT_OF(children); role++)
		child_resume(&children[role]);
	for (unsigned round = 0; round < test_rounds(200) || load->steps[0] < 2000; round++) {
		uint64_t buffers = SMALLEST + (round % 4 ? random_below(&random, 300) : 0);

		expect_ok(resize_to(buffers));
		expect_eq(stat_of("buffers"), buffers);
		expect_eq(stat_of("deaths"), 0);
		for (int i = 0; i < 50; i++)
			read_counter(&(struct worker){load, .random = random++});
	}
	load->done = true;
	for (int role = 0; role < COUNT_OF(children); role++)
		child_join(&children[role]);
	expect_ok(bp_close(load->counters));
	for (uint64_t number = 0, stored; number < COUNTED_PAGES; number++) {
		read_stored("counters", &stored, number * PAGE, sizeof(stored));
		expect_eq(stored, load->counts[number]);
	}
	expect(stat_of("log_syncs") > 0);
}
END_TEST

/* Too little memory */

START_TEST(dev_shm_is_too_small)
{
	struct statvfs space;

	detach_test_pool();
	if (!mount_private("/dev/shm", "size=64m"))
		return;
	use_pool_of(BUFFERS);
	bp_file *file = open_pages("data", 1024);
	int64_t before = segment_bytes();

	expect_error(bp_resize(test_pool, 128 * MIB, 0, NULL, NULL), ENOSPC);
	expect_message("128.0 MiB");
	expect_message("64.0 MiB");
	expect_eq(segment_bytes(), before);
	expect_ok(bp_resize(test_pool, 48 * MIB, 0, NULL, NULL));
	expect_ok(resize_to(512));

	/*
	 * With the rest of /dev/shm taken, touching memory that was given back would be a SIGBUS.
	 */
	change_pages(file, 0, 1, CHANGED);
	expect_ok(statvfs("/dev/shm", &space));
	make_file("/dev/shm/filler", space.f_bfree * space.f_frsize, ZEROS);
	change_pages(file, 0, 1024, CHANGED);
	expect_error(resize_to(513), ENOSPC);
	expect_ok(resize_to(SMALLEST));
	expect_pages(file, 0, 1024, CHANGED);
}
END_TEST

static int fill_dev_shm(const struct bp_resize_progress *progress, void *unused)
{
	(void)unused;
	expect(progress->done < progress->total);
	make_file("/dev/shm/filler", 16 * MIB, ZEROS);
	return 0;
}

START_TEST(dev_shm_fills_during_a_growth)
{
	detach_test_pool();
	if (!mount_private("/dev/shm", "size=64m"))
		return;
	use_pool_of(BUFFERS);
	int64_t before = segment_bytes();

	expect_error(bp_resize(test_pool, 56 * MIB, 0, fill_dev_shm, NULL), ENOSPC);
	expect_message("56.0 MiB");
	expect_eq(stat_of("buffers"), BUFFERS);
	expect_eq(segment_bytes(), before);
	expect_ok(resize_to(2 * BUFFERS));
}
END_TEST

static void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	expect(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Each memory limit leaves 24 MiB of 64, if cached files count as free. */
static const struct {
	const char *what;
	const char *meminfo;
	const char *cgroup;
	const char *files[3][2];
} limits[] = {
	{"machine", "MemTotal: 65536 kB\nMemAvailable: 24576 kB\n", "", {{NULL}}},
	{"cgroup",
	 "",
	 "0::/not/visible\n",
	 {{"/sys/fs/cgroup/memory.max", "67108864\n"},
	  {"/sys/fs/cgroup/memory.current", "62914560\n"},
	  {"/sys/fs/cgroup/memory.stat", "active_file 0\ninactive_file 20971520\n"}}},
	{"cgroup",
	 "",
	 "4:memory:/\n",
	 {{"/sys/fs/cgroup/memory/memory.limit_in_bytes", "67108864\n"},
	  {"/sys/fs/cgroup/memory/memory.usage_in_bytes", "41943040\n"}}},
};

START_TEST(memory_limit_is_obeyed)
{
	if (!mount_private("/sys/fs/cgroup", "size=1m"))
		return;
	write_text("meminfo", limits[_i].meminfo);
	write_text("cgroup", limits[_i].cgroup);
	if (mount("meminfo", "/proc/meminfo", NULL, MS_BIND, NULL) < 0 ||
	    mount("cgroup", "/proc/self/cgroup", NULL, MS_BIND, NULL) < 0) {
		report_skip("no right to mount over /proc");
		return;
	}
	expect_ok(mkdir("/sys/fs/cgroup/memory", 0700));
	for (int i = 0; i < 3 && limits[_i].files[i][0]; i++)
		write_text(limits[_i].files[i][0], limits[_i].files[i][1]);
	expect_error(bp_resize(test_pool, 20 * MIB, 0, NULL, NULL), ENOMEM);
	expect_message(limits[_i].what);
	expect_message("20.0 MiB");
	expect_message("64.0 MiB");
	expect_error(bp_resize_tier(test_pool, 20 * MIB), ENOMEM);
	expect_eq(stat_of("buffers"), BUFFERS);
	expect_ok(bp_resize(test_pool, 8 * MIB, 0, NULL, NULL));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, sizes_are_checked);
	add_table_test(tests, shrink_keeps_hot_pages_that_came_last, policies);
	add_table_test(tests, shrink_keeps_the_valuable_and_returns_memory, policies);
	tcase_add_test(tests, a_moved_page_keeps_its_recent_hits);
	tcase_add_test(tests, chains_stay_short_after_growing_100_times);
	add_table_test(tests, held_page_delays_only_the_resize, hold_modes);
	add_table_test(tests, own_page_is_no_hang_and_a_dead_holder_no_obstacle, hold_modes);
	tcase_add_test(tests, killed_shrink_leaves_a_working_pool);
	add_table_test(tests, truncation_follows_a_moved_page, moved_pages);
	add_table_test(tests, nothing_is_lost_under_load, tier_sizes);
	tcase_add_test(tests, dev_shm_is_too_small);
	tcase_add_test(tests, dev_shm_fills_during_a_growth);
	add_table_test(tests, memory_limit_is_obeyed, limits);
	tcase_add_test(tests, others_finish_a_split_a_step_at_a_time);
}
