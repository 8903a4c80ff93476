/* Times recovery from a full journal, for a file and for one of ten times its size. */
#include "round.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PATH "recovered"
#define PAGE 8192
#define WORDS (PAGE / sizeof(uint64_t))
#define SMALL_PAGES 4096
#define JOURNAL_BYTES (UINT64_C(128) << 20) /* The default. */
#define MOST_ROUNDS 3

static uint32_t shrink;
static struct outcome {
	uint64_t edits;
	uint64_t bytes;
} * outcome; /* It is shared with the writer. */

static uint64_t stat_of(bp_pool *pool, const char *name)
{
	uint64_t value;

	must(bp_stat(pool, name, &value));
	return value;
}

static void create_file(uint32_t pages)
{
	static const char zeros[PAGE];
	FILE *stream = fopen(PATH, "we");
	uint32_t written = 0;

	while (stream && written < pages && fwrite(zeros, PAGE, 1, stream) == 1)
		written++;
	if (written < pages || fflush(stream) != 0 || fsync(fileno(stream)) < 0)
		die("cannot write %s: %s", PATH, strerror(errno));
	fclose(stream);
}

static uint64_t sum_file(void)
{
	FILE *stream = fopen(PATH, "re");
	uint64_t words[WORDS];
	uint64_t sum = 0;

	if (!stream)
		die("cannot read %s: %s", PATH, strerror(errno));
	while (fread(words, PAGE, 1, stream) == 1)
		for (size_t i = 0; i < WORDS; i++)
			sum += words[i];
	fclose(stream);
	return sum;
}

static void add_one(bp_file *file, uint32_t number, size_t word)
{
	bp_page page;

	must(bp_get(file, number, BP_EDIT, &page));
	must(bp_edit(&page, word * sizeof(uint64_t), sizeof(uint64_t)));
	((uint64_t *)page.data)[word]++;
	must(bp_put(&page));
}

/* A worker checkpoints when the records reach 7/16 of journal_size. This stops just short. */
static _Noreturn void fill_journal_and_die(uint32_t pages)
{
	uint64_t size = JOURNAL_BYTES / shrink;
	uint64_t random = first_random(0);
	bp_pool *pool;
	bp_file *file;

	must(bp_attach(NULL, &pool));
	must(bp_set(pool, "journal_size", size));
	must(bp_open(pool, PATH, BP_RDWR | BP_DURABLE, &file));
	for (*outcome = (struct outcome){0}; outcome->bytes < size / 32 * 13;) {
		for (uint64_t i = 0; i < size / 4096; i++, outcome->edits++) {
			uint32_t number = scale_random(next_random(&random), pages);

			add_one(file, number, scale_random(next_random(&random), WORDS));
		}
		must(bp_sync(file));
		outcome->bytes = stat_of(pool, "journal_written_bytes");
	}
	if (stat_of(pool, "journal_checkpoints") != 0)
		die("a checkpoint has emptied the journal");
	_exit(EXIT_SUCCESS);
}

static double time_recovery(uint32_t pages)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = (uint64_t)pages * PAGE * 2,
				   .page_size = PAGE};
	char segment[NAME_MAX];
	int status;

	create_file(pages);
	must(bp_create(NULL, &config, 0));

	pid_t writer = spawn();

	if (writer == 0)
		fill_journal_and_die(pages);
	if (waitpid(writer, &status, 0) != writer || status != 0)
		die("the writer failed");
	snprintf(segment, sizeof(segment), "/bufpool.%s", getenv("BUFPOOL_NAME"));
	if (shm_unlink(segment) < 0)
		die("cannot remove %s: %s", segment, strerror(errno));

	uint64_t start = now_ns();

	must(bp_recover(".", 0));

	double seconds = (double)(now_ns() - start) / NS_PER_S;

	if (sum_file() != outcome->edits)
		die("recovery has lost an edit");
	unlink(PATH);
	return seconds;
}

int main(void)
{
	static const struct column columns[] = {
		{.name = "data", .type = COLUMN_BYTES},
		{.name = "records", .type = COLUMN_BYTES},
		{.name = "edits", .type = COLUMN_NUMBER},
		{.name = "seconds", .type = COLUMN_NUMBER},
		{0},
	};

	cli_init("recovery");
	shrink = setting_or("SHRINK", 1, 100);
	outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (outcome == MAP_FAILED)
		die("cannot map memory: %s", strerror(errno));

	struct table *table = table_new("recovery", columns, &(struct table_options){0});
	uint32_t rounds = round_count() < MOST_ROUNDS ? round_count() : MOST_ROUNDS;

	for (uint32_t factor = 1; factor <= 10; factor *= 10) {
		uint32_t pages = SMALL_PAGES / shrink * factor;
		double seconds[MOST_ROUNDS];

		for (uint32_t i = 0; i < rounds; i++)
			seconds[i] = time_recovery(pages);
		table_add_row(table);
		table_set_number(table, 0, (uint64_t)pages * PAGE);
		table_set_number(table, 1, outcome->bytes);
		table_set_number(table, 2, outcome->edits);
		table_set_real(table, 3, median(seconds, rounds), 2);
	}

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
