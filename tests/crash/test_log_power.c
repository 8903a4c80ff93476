/* Tests the log rule under power cuts, with the durable bank of bufbench as its user. */
#include "bin/bufbench/bank/ledger.h"
#include "bin/bufbench/bank/wal.h"
#include "power_cut.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS 6
#define SEGMENTS 3		/* The segment is made and lost this many times. */
#define COMMITS_PER_SEGMENT 250 /* Each segment lasts for some laps of the log. */
#define LOG_BYTES "16K"
#define CUTS 25
#define MAX_MOMENTS 100000
#define MAX_RECORDS 100000
#define MAX_FILE_BYTES ((size_t)16 << 20)

/* These names are in the order in which the log's records number the files. */
static const char *const data_names[] = {"/accounts", "/tellers", "/branches", "/history"};

/* A moment holds what had been acknowledged to the clients by the time of a cut. */
static struct moment {
	uint64_t acknowledged[WORKERS];
	size_t cut;
} moments[MAX_MOMENTS];
static size_t moment_count;

static const struct ledger_file *ledger;

struct job {
	const char *arguments[8]; /* These follow "tpcb --durable". */
	int worker;
};

static void run_bufbench(void *arg)
{
	const struct job *job = arg;
	const char *argv[4 + COUNT_OF(job->arguments)] = {"bufbench", "tpcb", "--durable"};
	char text[16];

	memcpy(argv + 3, job->arguments, sizeof(job->arguments));
	power_preload();
	(void)snprintf(text, sizeof(text), "%d", job->worker);
	expect_ok(setenv("BUFPOOL_WORKER", text, 1));
	expect(freopen("/dev/null", "w", stdout) != NULL);
	expect_ok(execv(build_path("bin/bufbench/bufbench"), (char *const *)argv));
}

/* The ledger is read first, so all of it was acknowledged before the cut. Returns its sum. */
static uint64_t note_moment(void)
{
	struct moment moment;
	uint64_t total = 0;

	for (int i = 0; i < WORKERS; i++)
		total += moment.acknowledged[i] = ledger->entries[i].acknowledged;
	moment.cut = power_now();
	if (moment_count == 0 || memcmp(&moment, &moments[moment_count - 1], sizeof(moment)) != 0) {
		expect(moment_count < MAX_MOMENTS);
		moments[moment_count++] = moment;
	}
	return total;
}

/* Workers recover the bank in a new pool and use it, until they and the pool are lost. */
static void run_one_segment(const struct bp_config *config)
{
	const char *pool = other_pool_name("bank");
	uint64_t goal = note_moment() + COMMITS_PER_SEGMENT;
	struct child workers[WORKERS];
	char segment[128];

	expect_ok(bp_create(pool, config, 0));
	for (int i = 0; i < WORKERS; i++)
		workers[i] = child_start(run_bufbench,
					 &(struct job){{pool, "--dir", "disk", "--worker"}, i});
	while (note_moment() < goal) {
		expect_eq(waitpid(-1, NULL, WNOHANG), 0);
		(void)usleep(100);
	}

	/* With the recorder's lock, none dies between a write and its entry in the record. */
	int lock = open("power.log", O_RDONLY | O_CLOEXEC);

	expect_ok(flock(lock, LOCK_EX));
	for (int i = 0; i < WORKERS; i++)
		child_kill(&workers[i]);
	expect_ok(close(lock));
	(void)snprintf(segment, sizeof(segment), "/bufpool.%s", pool);
	expect_ok(shm_unlink(segment));
}

static bool writes_to(const struct power_step *step, const char *name)
{
	return step->event->kind == POWER_WRITE && strcmp(step->event->name, name) == 0;
}

/* The stored log records are indexed by their numbers. */
static struct stored_record {
	const struct wal_record *record;
	size_t durable_at;
} stored[MAX_RECORDS];
static size_t stored_end;

static void note_records(const struct power_step *step)
{
	const struct wal_record *records = (const struct wal_record *)step->data;

	/* The file starts with its control block. */
	for (size_t i = step->event->offset == 0; i < step->event->length / sizeof(*records); i++) {
		uint64_t number = records[i].number;

		expect(number < MAX_RECORDS);
		if (number != 0 && stored[number].record == NULL)
			stored[number] = (struct stored_record){&records[i], step->durable_at};
		stored_end = number < stored_end ? stored_end : number + 1;
	}
}

/* Brings into `image` those bytes of a write that some record had stored before it. */
static void take_logged(char *image, uint32_t file, const struct power_step *step, size_t now)
{
	uint64_t start = step->event->offset;

	for (const struct stored_record *entry = stored; entry < stored + stored_end; entry++)
		for (int i = 0; entry->record && entry->durable_at <= now && i < WAL_MAX_CHANGES;
		     i++) {
			const struct wal_redo *redo = &entry->record->changes[i];

			if (redo->file == file && redo->offset >= start &&
			    redo->offset + redo->length <= start + step->event->length &&
			    memcmp(step->data + (redo->offset - start), redo->bytes,
				   redo->length) == 0)
				memcpy(image + redo->offset, redo->bytes, redo->length);
		}
}

/* From step `first` on, a write changes no byte of the file without a stored record for it. */
static void expect_log_first(const struct power_record *record, size_t first, uint32_t file)
{
	char *image = calloc(1, MAX_FILE_BYTES);
	size_t checked = 0;

	expect(image != NULL);
	for (size_t i = 0; i < record->count; i++) {
		const struct power_step *step = &record->steps[i];
		const struct power_event *event = step->event;

		if (!writes_to(step, data_names[file]))
			continue;
		expect(event->offset + event->length <= MAX_FILE_BYTES);
		if (i < first) {
			memcpy(image + event->offset, step->data, event->length);
			continue;
		}
		take_logged(image, file, step, i);
		if (memcmp(image + event->offset, step->data, event->length) != 0)
			fail_at(SITE(event->name), "was written before its log, in step %zu", i);
		checked++;
	}
	expect(checked >= SEGMENTS);
	free(image);
}

/* The audit recovers, and fails if a transaction is lost, repeated or half there. */
static void expect_recovery(const struct power_record *record, const struct moment *moment,
			    uint64_t seed)
{
	static struct ledger_file told;
	int status;

	power_cut(record, moment->cut, seed, "after");
	memcpy(&told, ledger, sizeof(told));
	for (int i = 0; i < WORKERS; i++)
		told.entries[i].acknowledged = moment->acknowledged[i];

	int fd = open("after/ledger", O_WRONLY | O_CLOEXEC);

	expect_eq(write(fd, &told, sizeof(told)), sizeof(told));
	expect_ok(close(fd));

	struct child audit = child_start(
		run_bufbench, &(struct job){{"--dir", "after", "--size", "1M", "--audit"}, 0});

	expect_eq(waitpid(audit.pid, &status, 0), audit.pid);
	if (status != 0)
		fail_at(SITE("the audit"), "failed at cut %zu, outage %llu", moment->cut,
			(unsigned long long)seed);
	expect_ok(close(audit.resume_fd) | close(audit.paused_fd));
}

/* Returns the record, and sets `first` to the step at which the bank had been made. */
static struct power_record run_bank(uint32_t page_size, uint64_t buffers, size_t *first)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = buffers * page_size,
				   .page_size = page_size};

	power_watch("disk");
	child_run(run_bufbench,
		  &(struct job){{"--dir", "disk", "--init", "--log-size", LOG_BYTES}, 0});
	*first = power_now();

	int fd = open("disk/ledger", O_RDONLY | O_CLOEXEC);

	ledger = mmap(NULL, sizeof(*ledger), PROT_READ, MAP_SHARED, fd, 0);
	expect(ledger != MAP_FAILED);
	expect_ok(close(fd));
	for (int life = 0; life < SEGMENTS; life++)
		run_one_segment(&config);
	return power_load();
}

static const struct {
	uint32_t page_size;
	uint64_t buffers;
} pools[] = {{4096, 16}, {8192, 64}};

START_TEST(no_page_reaches_its_file_before_its_record)
{
	size_t first;
	struct power_record record = run_bank(pools[_i].page_size, pools[_i].buffers, &first);

	for (size_t i = 0; i < record.count; i++)
		if (writes_to(&record.steps[i], "/log"))
			note_records(&record.steps[i]);
	for (int file = 0; file < COUNT_OF(data_names); file++)
		expect_log_first(&record, first, file);
	power_free(&record);
}
END_TEST

START_TEST(every_acknowledged_transaction_survives_a_power_cut)
{
	uint64_t random = (test_seed() * 1000) + _i;
	size_t first;
	struct power_record record = run_bank(pools[_i].page_size, pools[_i].buffers, &first);
	char after[PATH_MAX];

	/* The audits record nothing, but the recorder spares them the time of real fsyncs. */
	power_cut(&record, first, 0, "after");
	expect(realpath("after", after) != NULL);
	expect_ok(setenv(POWER_FOLDER_VARIABLE, after, 1));
	expect_ok(unsetenv(POWER_LOG_VARIABLE));

	/* One cut in four loses all that was not synced. */
	for (unsigned i = 0; i < test_rounds(CUTS); i++)
		expect_recovery(&record, &moments[random_below(&random, moment_count)],
				i % 4 ? 1 + random_below(&random, UINT_MAX) : 0);
	power_free(&record);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, no_page_reaches_its_file_before_its_record, pools);
	add_table_test(tests, every_acknowledged_transaction_survives_a_power_cut, pools);
}
