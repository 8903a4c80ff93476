/* Making files from pictures, and pictures from files. See operations.h. */
#ifndef TESTS_PICTURE_H
#define TESTS_PICTURE_H

#include "operations.h"

#define FILE_NAMES "abcd"
#define MAX_CELLS 40
#define SURVIVORS_VERSION 7U /* No operation writes it. */

/* Beside digits: '?' for a cell of no version, and '*' for one that was not to be had in time. */
struct picture {
	char text[sizeof(FILE_NAMES) * (MAX_CELLS + 4)];
};

/* Before anything else. */
void picture_set_up(void);
/* Replaces the files, bypassing the pool. */
void picture_store(const char *picture);
/* Puts the pages of one file in which `to` differs from `from`. */
void picture_change(bp_file *file, char name, const char *from, const char *to);

/* Adds a file, getting each of its pages. */
void picture_add(struct picture *picture, char name, bp_file *file);
/* All the files, bypassing the pool. */
struct picture picture_of_stored(void);
bool picture_matches(const struct picture *picture, const char *wanted);

#endif
