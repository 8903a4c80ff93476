/* Converts between files and snapshots, whose notation operations.h explains. */
#ifndef TESTS_SNAPSHOT_H
#define TESTS_SNAPSHOT_H

#include "operations.h"

#define FILE_NAMES "abcd"
#define MAX_CELLS 40
#define SURVIVORS_VERSION 7U /* No operation writes it. */

/* Beside digits, '?' is a cell of no version, and '*' is one that could not be read in time. */
struct snapshot {
	char text[sizeof(FILE_NAMES) * (MAX_CELLS + 4)];
};

/* This must be called before the other functions here. */
void snapshot_set_up(void);
/* Replaces the files, bypassing the pool. */
void snapshot_store(const char *snapshot);
/* Puts the pages of one file in which `to` differs from `from`. */
void snapshot_change(bp_file *file, char name, const char *from, const char *to);

/* Adds a file, getting each of its pages. */
void snapshot_add(struct snapshot *snapshot, char name, bp_file *file);
/* Returns a snapshot of all the files, bypassing the pool. */
struct snapshot snapshot_of_stored(void);
bool snapshot_matches(const struct snapshot *snapshot, const char *wanted);

#endif
