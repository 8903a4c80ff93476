/* A command line for the tree of btree.c. Any number may run at once, in the pool $BUFPOOL_NAME. */
#include "btree.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYNC_EVERY 1000

static const char usage[] = "usage: kv FILE put KEY VALUE | get KEY... | delete KEY... |\n"
			    "       scan [FIRST LAST] | load (lines of KEY VALUE)";

static int check(int result)
{
	if (result == -EDOM)
		errx(1, "keys begin at 1");
	if (result == -EUCLEAN)
		errx(1, "the file is damaged, or is no tree of this pool's page size");
	if (result < 0)
		errx(1, "%s", result == -ENOMEM ? strerror(ENOMEM) : bp_errmsg());
	return result;
}

static uint64_t number(const char *text)
{
	char *end;

	errno = 0;

	uint64_t value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || errno)
		errx(2, "'%s' is not a number of 64 bits", text);
	return value;
}

static int print(uint64_t key, uint64_t value, void *unused)
{
	(void)unused;
	printf("%" PRIu64 " %" PRIu64 "\n", key, value);
	return 0;
}

/* Returns whether all keys were there. */
static bool get(struct btree *tree, char **keys, size_t count)
{
	struct bt_lookup *lookups = calloc(count, sizeof(*lookups));
	bool all = true;

	if (!lookups)
		err(1, "cannot look up %zu keys", count);
	for (size_t i = 0; i < count; i++)
		lookups[i].key = number(keys[i]);
	check(bt_get_many(tree, lookups, count));
	for (size_t i = 0; i < count; i++) {
		if (lookups[i].found)
			print(lookups[i].key, lookups[i].value, NULL);
		all &= lookups[i].found;
	}
	free(lookups);
	return all;
}

/* Now and then it prints how many lines are on stable storage. */
static void load(struct btree *tree)
{
	char key[32];
	char value[32];
	int fields;

	for (uint64_t lines = 1; (fields = scanf("%31s %31s", key, value)) == 2; lines++) {
		check(bt_put(tree, number(key), number(value)));
		if (lines % SYNC_EVERY != 0)
			continue;
		check(bt_sync(tree));
		printf("%" PRIu64 "\n", lines);
		fflush(stdout);
	}
	if (fields != EOF || ferror(stdin))
		errx(1, "the input ends without a value, or cannot be read");
}

int main(int argc, char **argv)
{
	struct btree tree;
	bp_pool *pool;
	bool found = true;

	if (argc < 3)
		errx(2, "%s", usage);
	check(bp_attach(NULL, &pool));
	check(bt_open(&tree, pool, argv[1]));
	if (strcmp(argv[2], "put") == 0 && argc == 5)
		check(bt_put(&tree, number(argv[3]), number(argv[4])));
	else if (strcmp(argv[2], "get") == 0 && argc > 3)
		found = get(&tree, argv + 3, (size_t)argc - 3);
	else if (strcmp(argv[2], "delete") == 0 && argc > 3)
		for (int i = 3; i < argc; i++)
			found &= check(bt_delete(&tree, number(argv[i])));
	else if (strcmp(argv[2], "scan") == 0 && argc == 3)
		check(bt_scan(&tree, 0, UINT64_MAX, print, NULL));
	else if (strcmp(argv[2], "scan") == 0 && argc == 5)
		check(bt_scan(&tree, number(argv[3]), number(argv[4]), print, NULL));
	else if (strcmp(argv[2], "load") == 0 && argc == 3)
		load(&tree);
	else
		errx(2, "%s", usage);
	check(bt_sync(&tree));
	check(bt_close(&tree));
	check(bp_detach(pool));
	if (fflush(stdout) != 0 || ferror(stdout))
		err(1, "cannot write the output");
	return !found;
}
