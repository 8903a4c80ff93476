/*
 * A worker for the tests of backups: mover ROLE FOLDER. Its files keep rules that only a
 * copy of one moment obeys.
 *
 *   move    adds 1 to a page of "a" and of "b" at once, and again, with pages full of their count
 *   rotate  makes "new", fills, cuts and renames it to a number, and unlinks an older number
 *   audit   checks both rules with plain reads, and prints the sum of "a"
 *   meddle  with cached|synced|durable and N: copies "a" to "copy", and changes it in N reports
 */
#include <bufpool-admin.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	PAGE = 8192,
	WORDS = PAGE / 8,
	PAGES = 384,
	KEPT = 3
};

static bp_pool *pool;

static void check(bool holds, int line)
{
	if (!holds) {
		fprintf(stderr, "mover: line %d: %s\n", line, bp_errmsg());
		exit(EXIT_FAILURE);
	}
}

#define MUST(holds) check(holds, __LINE__)

static bp_file *open_sized(const char *name, unsigned flags)
{
	bp_file *file;

	MUST(bp_open(pool, name, BP_RDWR | BP_CREATE | flags, &file) == 0);
	MUST(bp_extend(file, (uint64_t)PAGES * PAGE) == 0);
	return file;
}

static void add(bp_file *file, uint64_t number, uint64_t amount, bp_page *page)
{
	MUST(bp_get(file, number, BP_WRITE, page) == 0);
	for (size_t i = 0; i < WORDS; i++)
		((uint64_t *)page->data)[i] += amount;
}

static void move(void)
{
	bp_file *a = open_sized("a", BP_DURABLE);
	bp_file *b = open_sized("b", BP_DURABLE);

	for (uint64_t step = (uint64_t)getpid();; step++) {
		bp_page pages[2];

		add(a, step * 37 % PAGES, 1, &pages[0]);
		add(b, step * 101 % PAGES, 1, &pages[1]);
		MUST(bp_put_all((bp_page *[]){&pages[0], &pages[1]}, 2) == 0);
	}
}

static void rotate(void)
{
	for (uint64_t number = 1;; number++) {
		uint64_t words[3 * WORDS];
		char name[32];
		bp_file *file;

		for (size_t i = 0; i < 3 * (size_t)WORDS; i++)
			words[i] = number;
		MUST(bp_open(pool, "new", BP_RDWR | BP_CREATE | BP_DURABLE, &file) == 0);
		MUST(bp_pwrite(file, words, sizeof(words), 0) == sizeof(words));
		MUST(bp_truncate(file, PAGE + 8) == 0);
		snprintf(name, sizeof(name), "%" PRIu64, number);
		MUST(bp_rename(pool, "new", name) == 0);
		MUST(bp_close(file) == 0);
		snprintf(name, sizeof(name), "%" PRIu64, number - KEPT);
		MUST(number <= KEPT || bp_unlink(pool, name) == 0);
	}
}

static uint64_t sum_of(const char *name)
{
	FILE *file = fopen(name, "re");
	uint64_t words[WORDS];
	uint64_t sum = 0;

	MUST(file != NULL);
	for (int page = 0; page < PAGES; page++) {
		MUST(fread(words, PAGE, 1, file) == 1);
		MUST(memcmp(words, words + 1, PAGE - 8) == 0);
		sum += words[0];
	}
	MUST(fgetc(file) == EOF);
	fclose(file);
	return sum;
}

static void audit_numbers(void)
{
	DIR *folder = opendir(".");
	uint64_t lowest = UINT64_MAX;
	uint64_t highest = 0;
	uint64_t count = 0;

	MUST(folder != NULL);
	for (struct dirent *found; (found = readdir(folder));) {
		uint64_t number = strtoull(found->d_name, NULL, 10);
		uint64_t words[3 * WORDS];

		if (!number)
			continue;
		int fd = open(found->d_name, O_RDONLY);

		MUST(read(fd, words, sizeof(words)) == PAGE + 8);
		MUST(words[0] == number && memcmp(words, words + 1, PAGE) == 0);
		close(fd);
		lowest = number < lowest ? number : lowest;
		highest = number > highest ? number : highest;
		count++;
	}
	closedir(folder);
	MUST(!count || (count == highest - lowest + 1 && count <= KEPT + 1));
	MUST(!count || lowest == 1 || count >= KEPT);
}

struct meddling {
	bp_file *file;
	long left;
	bool sync;
};

/* It moves 1 between the first and the last page, and the next time back, so their sum stays 0. */
static int meddle_once(const struct bp_backup_progress *progress, void *arg)
{
	struct meddling *meddling = arg;
	uint64_t amount = meddling->left % 2 ? 1 : UINT64_MAX;
	bp_page pages[2];

	(void)progress;
	if (meddling->left == 0)
		return 0;
	meddling->left--;
	add(meddling->file, 0, amount, &pages[0]);
	add(meddling->file, PAGES - 1, -amount, &pages[1]);
	MUST(bp_put_all((bp_page *[]){&pages[0], &pages[1]}, 2) == 0);
	MUST(!meddling->sync || bp_sync(meddling->file) == 0);
	return 0;
}

static int meddle(const char *how, long times)
{
	struct meddling meddling = {.left = times, .sync = strcmp(how, "cached") != 0};
	bp_pool *copier;

	meddling.file = open_sized("a", strcmp(how, "durable") == 0 ? BP_DURABLE : 0);
	for (uint64_t number = 0; number < PAGES; number++) {
		bp_page page;

		MUST(bp_get(meddling.file, number, BP_OVERWRITE, &page) == 0);
		MUST(bp_put(&page) == 0);
	}
	MUST(bp_sync(meddling.file) == 0);
	MUST(bp_attach(NULL, &copier) == 0);

	int result = bp_backup(copier, "a", open("copy", O_RDWR | O_CREAT | O_TRUNC, 0600),
			       meddle_once, &meddling);

	MUST(result == 1);
	MUST(sum_of("copy") == 0);
	MUST(bp_detach(copier) == 0 && bp_detach(pool) == 0);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3 || chdir(argv[2]) < 0)
		return 2;
	if (strcmp(argv[1], "audit") == 0) {
		MUST(sum_of("a") == sum_of("b"));
		audit_numbers();
		printf("%" PRIu64 "\n", sum_of("a"));
		return 0;
	}
	MUST(bp_attach(NULL, &pool) == 0);
	if (strcmp(argv[1], "move") == 0)
		move();
	if (strcmp(argv[1], "rotate") == 0)
		rotate();
	return argc == 5 ? meddle(argv[3], strtol(argv[4], NULL, 10)) : 2;
}
