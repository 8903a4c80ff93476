/* Looks a word up among names, and suggests the closest if it is none of them. */
#ifndef BIN_COMMON_GUESS_H
#define BIN_COMMON_GUESS_H

#include <stdbool.h>
#include <stddef.h>

struct guess {
	const char *word;
	const char *closest;
	size_t distance;
};

bool guess_matches(struct guess *guess, const char *name);
/* A usage error about an unknown `kind`, such as "command". Returns EXIT_USAGE. */
int guess_refuse(const struct guess *guess, const char *kind);

#endif
