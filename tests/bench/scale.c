/* Measures calls while others strain the pool, each against a control in the same run. */
#include "crowd.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#define SAMPLES MAX_ROUNDS
#define PINNERS 8
#define BRIEF_US 100
#define PROBE_GAP_US 300
#define SHRINK_PAGES 4096

enum measure {
	OPEN,
	ATTACH,
	FIRST_GET,
	CHURN,
	CHURN_CPU,
	SHRINK,
	GET_IN_SYNC,
	OPEN_IN_SYNC,
	GET_IN_UNLINK,
	OPEN_IN_UNLINK,
	MEASURES
};
enum side {
	CONTROL,
	STRAINED,
	SIDES
};

static const char *const names[MEASURES] = {
	[OPEN] = "open and close, in a crowd",
	[ATTACH] = "attach, in a crowd",
	[FIRST_GET] = "first get of a thread, in a crowd",
	[CHURN] = "create, write and close, table full",
	[CHURN_CPU] = "the same, in CPU time",
	[SHRINK] = "shrink, among pins",
	[GET_IN_SYNC] = "get, beside a sync",
	[OPEN_IN_SYNC] = "open, beside a sync",
	[GET_IN_UNLINK] = "get, beside an unlink",
	[OPEN_IN_UNLINK] = "open, beside an unlink",
};

static double results[MEASURES][SIDES][MAX_ROUNDS]; /* In microseconds. */
static uint32_t this_round;
static bp_pool *pool;
static bp_file *file;

static double microseconds_since(uint64_t start)
{
	return (double)(now_ns() - start) / NS_PER_US;
}

static void begin(uint32_t pages, uint32_t max_files)
{
	create_pool(pages, max_files, 0);
	must(bp_attach(NULL, &pool));
}

static void end(void)
{
	must(bp_detach(pool));
	must(bp_remove(NULL, BP_FORCE));
}

static double time_open(void)
{
	uint64_t start = now_ns();
	bp_file *other;

	must(bp_open(pool, "unrelated", BP_RDWR | BP_CREATE, &other));
	must(bp_close(other));
	return microseconds_since(start);
}

static double time_attach(void)
{
	uint64_t start = now_ns();
	bp_pool *other;

	must(bp_attach(NULL, &other));

	double time = microseconds_since(start);

	must(bp_detach(other));
	return time;
}

static void *get_once(void *time)
{
	uint64_t start = now_ns();

	touch_pages(file, 0, 1, BP_READ);
	*(double *)time = microseconds_since(start);
	return NULL;
}

static double time_first_get(void)
{
	pthread_t thread;
	double time;

	if (pthread_create(&thread, NULL, get_once, &time) != 0)
		die("cannot start a thread");
	pthread_join(thread, NULL);
	return time;
}

static double typical(double (*time_call)(void))
{
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = time_call();
	return median(samples, SAMPLES);
}

static void measure_crowd(enum side side)
{
	struct crowd crowd = {.processes = shrunk(1000), .handles = 20, .files = 2000};

	create_pool(SHRINK_PAGES, 0, 0);
	if (side == STRAINED)
		crowd_start(&crowd);
	must(bp_attach(NULL, &pool));
	file = open_pages(pool, CROWD_FILE, CROWD_FILE_PAGES);
	results[OPEN][side][this_round] = typical(time_open);
	results[ATTACH][side][this_round] = typical(time_attach);
	results[FIRST_GET][side][this_round] = typical(time_first_get);
	if (side == STRAINED)
		crowd_stop(&crowd);
	end();
}

static const char *churn_path(uint32_t number)
{
	static char path[32];

	snprintf(path, sizeof(path), "churn-%u", number);
	return path;
}

/* These are means, since a full table makes room for many files at once. */
static void churn(enum side side, uint32_t first, uint32_t count)
{
	uint64_t start = now_ns();
	uint64_t cpu_start = cpu_ns();

	for (uint32_t i = first; i < first + count; i++) {
		file = open_pages(pool, churn_path(i), 0);
		must(bp_pwrite(file, "x", 1, 0));
		must(bp_close(file));
	}
	results[CHURN][side][this_round] = microseconds_since(start) / count;
	results[CHURN_CPU][side][this_round] = (double)(cpu_ns() - cpu_start) / NS_PER_US / count;
}

static void measure_full_table(void)
{
	uint32_t half = shrunk(2048);
	struct crowd crowd = {.processes = 1, .handles = half - 1, .files = half};

	begin(4 * SHRINK_PAGES, 2 * half);
	crowd_start(&crowd);
	churn(CONTROL, 0, half);
	churn(STRAINED, half, 2 * half);
	crowd_stop(&crowd);
	end();
	for (uint32_t i = 0; i < 3 * half; i++)
		unlink(churn_path(i));
}

/* Fills the pool, and returns the page in its last buffer, which any shrink must move. */
static uint64_t highest_page(void)
{
	uintptr_t top = 0;
	uint64_t highest = 0;
	bp_page page;

	for (uint64_t number = 0; number < SHRINK_PAGES; number++) {
		must(bp_get(file, number, BP_READ, &page));
		if ((uintptr_t)page.data > top) {
			top = (uintptr_t)page.data;
			highest = number;
		}
		must(bp_put(&page));
	}
	return highest;
}

static _Noreturn void hold_briefly(uint64_t number, unsigned mode)
{
	for (bp_page page;;) {
		must(bp_get(file, number, mode, &page));
		usleep(BRIEF_US);
		must(bp_put(&page));
	}
}

static void measure_shrink(enum side side)
{
	pid_t pids[PINNERS];

	begin(SHRINK_PAGES, 0);
	file = open_pages(pool, "held", SHRINK_PAGES);

	uint64_t number = highest_page();

	for (int i = 0; i < PINNERS; i++)
		if ((pids[i] = spawn()) == 0)
			hold_briefly(number, side == STRAINED ? BP_PIN : BP_READ);
	usleep(shrunk(100000));
	must(bp_set_timeout(pool, 60000));

	uint64_t start = now_ns();

	must(bp_resize(pool, SHRINK_PAGES / 16 * CROWD_PAGE, 0, NULL, NULL));
	results[SHRINK][side][this_round] = microseconds_since(start);
	for (int i = 0; i < PINNERS; i++) {
		kill(pids[i], SIGKILL);
		waitpid(pids[i], NULL, 0);
	}
	end();
}

static uint32_t dirty_pages(void)
{
	return shrunk(500000);
}

/* The probe's pages follow those of the sync, in the same file. */
static uint32_t probe_pages(void)
{
	return shrunk(40000);
}

static void sync_pooled(void)
{
	must(bp_sync(file));
}

static void sync_plain(void)
{
	static char bytes[64 * CROWD_PAGE];
	int fd = open("plain", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	for (uint32_t done = 0; done < dirty_pages(); done += sizeof(bytes) / CROWD_PAGE)
		if (write(fd, bytes, sizeof(bytes)) != sizeof(bytes))
			die("cannot write a plain file");
	if (fdatasync(fd) < 0)
		die("cannot sync a plain file");
}

static void unlink_pooled(void)
{
	must(bp_unlink(pool, "large"));
}

static void unlink_plain(void)
{
	if (unlink("plain") < 0)
		die("cannot unlink a plain file");
}

static void keep_longest(double *longest, double time)
{
	*longest = time > *longest ? time : *longest;
}

/*
 * While a child runs `strain`, notes the longest get as `measure`, and the longest open after it.
 */
static void probe(enum measure measure, enum side side, void (*strain)(void))
{
	pid_t child = spawn();
	uint32_t count = probe_pages();
	uint64_t first = dirty_pages();
	uint64_t done = 0;
	int status;

	if (child == 0) {
		strain();
		_exit(EXIT_SUCCESS);
	}
	do {
		uint64_t start = now_ns();

		touch_pages(file, first + done++ % count, 1, BP_OVERWRITE);
		keep_longest(&results[measure][side][this_round], microseconds_since(start));
		keep_longest(&results[measure + 1][side][this_round], time_open());
		usleep(PROBE_GAP_US);
	} while (waitpid(child, &status, WNOHANG) == 0);
	if (status != 0)
		die("a child failed");
}

/* In the controls, the same work is done to a file outside the pool. */
static void measure_waits(void)
{
	uint32_t pages = dirty_pages() + probe_pages();

	begin(pages + 2 * probe_pages(), 0);
	time_open();
	file = open_pages(pool, "large", pages);
	touch_pages(file, 0, dirty_pages(), BP_OVERWRITE);
	probe(GET_IN_SYNC, STRAINED, sync_pooled);
	must(bp_close(file));
	file = open_pages(pool, "probed", pages);
	probe(GET_IN_SYNC, CONTROL, sync_plain);
	probe(GET_IN_UNLINK, STRAINED, unlink_pooled);
	probe(GET_IN_UNLINK, CONTROL, unlink_plain);
	end();
	unlink("probed");
}

static int print(enum measure first, enum measure last, bool as_waits)
{
	const struct column columns[] = {
		{.name = as_waits ? "longest milliseconds for" : "microseconds for"},
		{.name = "control", .type = COLUMN_NUMBER},
		{.name = "strained", .type = COLUMN_NUMBER},
		{.name = as_waits ? "excess" : "ratio", .type = COLUMN_NUMBER},
		{0},
	};
	struct table *table = table_new("scale", columns, &(struct table_options){0});
	double unit = as_waits ? 1000 : 1;

	for (enum measure measure = first; measure <= last; measure++) {
		double control = median(results[measure][CONTROL], round_count()) / unit;
		double strained = median(results[measure][STRAINED], round_count()) / unit;

		table_add_row(table);
		table_set_text(table, 0, names[measure]);
		table_set_real(table, 1, control, 1);
		table_set_real(table, 2, strained, 1);
		table_set_real(table, 3, as_waits ? strained - control : strained / control, 2);
	}

	int status = table_print(table);

	table_free(table);
	return status;
}

int main(void)
{
	cli_init("scale");
	for (this_round = 0; this_round < round_count(); this_round++) {
		for (enum side side = 0; side < SIDES; side++) {
			measure_crowd(side);
			measure_shrink(side);
		}
		measure_full_table();
		measure_waits();
	}

	int status = print(OPEN, SHRINK, false);

	putchar('\n');
	return cli_finish(status | print(GET_IN_SYNC, OPEN_IN_UNLINK, true));
}
