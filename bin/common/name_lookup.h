/* Looks a word up among names, and suggests the closest if it is none of them. */
#ifndef BIN_COMMON_NAME_LOOKUP_H
#define BIN_COMMON_NAME_LOOKUP_H

#include <stdbool.h>
#include <stddef.h>

struct name_lookup {
	const char *word;
	const char *closest;
	size_t distance;
};

bool name_lookup_matches(struct name_lookup *lookup, const char *name);
/* A usage error about an unknown `kind`, such as "command". Returns EXIT_USAGE. */
int name_lookup_error(const struct name_lookup *lookup, const char *kind);

#endif
