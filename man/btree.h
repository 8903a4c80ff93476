/*
 * An example: a B+tree of 64-bit keys and values in one file, for any number of processes.
 *
 * Each call that changes a key is a transaction. A kill keeps all that had returned, and a power
 * cut all up to some moment after the last bt_sync().
 *
 * Errors are negative errno values: -EDOM for the key 0, -EUCLEAN for a file that is no tree of
 * this page size, -ENOMEM, and those that bp_errmsg() describes.
 */
#ifndef BTREE_H
#define BTREE_H

#include <bufpool.h>
#include <stdbool.h>

struct btree {
	bp_file *file;
	size_t page_size;
	size_t capacity; /* The entries in a node. */
};

struct bt_lookup {
	uint64_t key;
	uint64_t value;
	bool found;
};

/* A result other than 0 ends the scan, and is returned. The visitor may use the tree. */
typedef int bt_visitor(uint64_t key, uint64_t value, void *arg);

/* Creates the tree if it is missing. */
int bt_open(struct btree *tree, bp_pool *pool, const char *path);
int bt_close(struct btree *tree);
int bt_sync(struct btree *tree);

int bt_put(struct btree *tree, uint64_t key, uint64_t value);
/* These two return 1 if the key was there, and otherwise 0. */
int bt_get(struct btree *tree, uint64_t key, uint64_t *value);
int bt_delete(struct btree *tree, uint64_t key);

/* Looks up many keys, and reads the missing pages of each level together. */
int bt_get_many(struct btree *tree, struct bt_lookup *lookups, size_t count);
/* Visits the keys from `first` to `last` in order. It is no snapshot: it reads a leaf at a time. */
int bt_scan(struct btree *tree, uint64_t first, uint64_t last, bt_visitor *visit, void *arg);

#endif
