/* Measures each common call at ten times the pool, the files, the handles and the threads. */
#include "crowd.h"

#define SAMPLES 31
#define FEW_PAGES 8
#define HIT_PASSES 16
#define HOLE_BYTES (UINT64_C(1) << 30)

enum call {
	HIT,
	EDIT,
	MISS,
	SYNC,
	CLOSE,
	TRUNCATE,
	UNLINK,
	CUT_HOLE,
	CALLS
};
enum grown {
	NOTHING,
	POOL,
	FILES,
	HANDLES,
	THREADS,
	GROWNS
};

static const char *const names[CALLS] = {"hit",
					 "edit",
					 "miss",
					 "sync",
					 "open and close",
					 "truncate",
					 "unlink",
					 "truncate of a hole"};

struct subject {
	bp_pool *pool;
	bp_file *shared;
	bp_file *large; /* Its pages fill the pool. */
	uint64_t large_pages;
	uint64_t next_miss;
};

static double microseconds_each(uint64_t start, uint32_t count)
{
	return (double)(cpu_ns() - start) / NS_PER_US / count;
}

static double time_hits(const struct subject *subject, unsigned mode)
{
	touch_pages(subject->shared, 0, CROWD_FILE_PAGES, mode);

	uint64_t start = cpu_ns();

	for (int pass = 0; pass < HIT_PASSES; pass++)
		touch_pages(subject->shared, 0, CROWD_FILE_PAGES, mode);
	return microseconds_each(start, HIT_PASSES * CROWD_FILE_PAGES);
}

static double time_misses(struct subject *subject)
{
	uint64_t start = cpu_ns();

	touch_pages(subject->large, subject->next_miss, CROWD_FILE_PAGES, BP_READ);
	subject->next_miss += CROWD_FILE_PAGES;
	return microseconds_each(start, CROWD_FILE_PAGES);
}

static double time_sync(const struct subject *subject)
{
	touch_pages(subject->large, 0, FEW_PAGES, BP_OVERWRITE);

	uint64_t start = cpu_ns();

	must(bp_sync(subject->large));
	return microseconds_each(start, 1);
}

static double time_close(const struct subject *subject)
{
	must(bp_close(open_pages(subject->pool, "small", FEW_PAGES)));

	uint64_t start = cpu_ns();
	bp_file *file = open_pages(subject->pool, "small", 0);

	touch_pages(file, 0, FEW_PAGES, BP_OVERWRITE);
	must(bp_close(file));
	return microseconds_each(start, 1);
}

static double time_truncate(const struct subject *subject)
{
	must(bp_truncate(subject->large, (subject->large_pages + FEW_PAGES) * CROWD_PAGE));
	touch_pages(subject->large, subject->large_pages, FEW_PAGES, BP_OVERWRITE);

	uint64_t start = cpu_ns();

	must(bp_truncate(subject->large, subject->large_pages * CROWD_PAGE));
	return microseconds_each(start, 1);
}

static double time_unlink(const struct subject *subject)
{
	time_close(subject);

	uint64_t start = cpu_ns();

	must(bp_unlink(subject->pool, "small"));
	return microseconds_each(start, 1);
}

/* Only the file's last page is cached. */
static double time_cut_hole(const struct subject *subject)
{
	bp_file *file = open_pages(subject->pool, "sparse", HOLE_BYTES / CROWD_PAGE);

	touch_pages(file, HOLE_BYTES / CROWD_PAGE - 1, 1, BP_READ);

	uint64_t start = cpu_ns();

	must(bp_truncate(file, 0));

	double time = microseconds_each(start, 1);

	must(bp_close(file));
	return time;
}

static double time_call(struct subject *subject, enum call call)
{
	switch (call) {
	case HIT:
		return time_hits(subject, BP_READ);
	case EDIT:
		return time_hits(subject, BP_EDIT);
	case MISS:
		return time_misses(subject);
	case SYNC:
		return time_sync(subject);
	case CLOSE:
		return time_close(subject);
	case TRUNCATE:
		return time_truncate(subject);
	case UNLINK:
		return time_unlink(subject);
	default:
		return time_cut_hole(subject);
	}
}

static uint32_t amount(uint32_t base, bool is_grown)
{
	return shrunk(base) * (is_grown ? 10 : 1);
}

static void measure(enum grown grown, uint32_t round, double results[CALLS][MAX_ROUNDS])
{
	uint32_t pages = amount(25600, grown == POOL);
	uint32_t files = amount(400, grown == FILES);
	struct crowd crowds[] = {
		{.processes = 1, .handles = files, .files = files},
		{.processes = amount(100, grown == HANDLES), .handles = 20, .files = 20},
		{.processes = 1, .threads = amount(100, grown == THREADS)},
	};
	struct subject subject = {.large_pages = pages + SAMPLES * CROWD_FILE_PAGES,
				  .next_miss = pages};
	uint32_t count = shrunk(SAMPLES);
	double samples[SAMPLES];

	create_pool(pages, 8192, 2048);
	for (size_t i = 0; i < ARRAY_COUNT(crowds); i++)
		crowd_start(&crowds[i]);
	must(bp_attach(NULL, &subject.pool));
	subject.shared = open_pages(subject.pool, CROWD_FILE, CROWD_FILE_PAGES);
	subject.large = open_pages(subject.pool, "large", subject.large_pages);
	touch_pages(subject.large, 0, pages, BP_READ);
	for (enum call call = 0; call < CALLS; call++) {
		for (uint32_t i = 0; i < count; i++)
			samples[i] = time_call(&subject, call);
		results[call][round] = median(samples, count);
	}
	must(bp_detach(subject.pool));
	for (size_t i = 0; i < ARRAY_COUNT(crowds); i++)
		crowd_stop(&crowds[i]);
	must(bp_remove(NULL, BP_FORCE));
	unlink("large");
}

int main(void)
{
	static double results[GROWNS][CALLS][MAX_ROUNDS];
	static const struct column columns[] = {
		{.name = "call"},
		{.name = "cpu_us", .type = COLUMN_NUMBER},
		{.name = "pool", .type = COLUMN_NUMBER},
		{.name = "files", .type = COLUMN_NUMBER},
		{.name = "handles", .type = COLUMN_NUMBER},
		{.name = "threads", .type = COLUMN_NUMBER},
		{0},
	};

	cli_init("flat");

	uint32_t rounds = round_count();

	for (uint32_t round = 0; round < rounds; round++)
		for (enum grown grown = 0; grown < GROWNS; grown++)
			measure(grown, round, results[grown]);

	struct table *table = table_new("flat", columns, &(struct table_options){0});

	for (enum call call = 0; call < CALLS; call++) {
		double base = median(results[NOTHING][call], rounds);

		table_add_row(table);
		table_set_text(table, 0, names[call]);
		table_set_real(table, 1, base, base < 10 ? 3 : 0);
		for (enum grown grown = POOL; grown < GROWNS; grown++)
			table_set_real(table, 1 + grown,
				       median(results[grown][call], rounds) / base, 2);
	}

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
