/* Looks a word up among names, with a suggestion if it is misspelt. */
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
/* Reports an unknown `kind`, such as "command", with the closest name. Returns EXIT_USAGE. */
int name_lookup_error(const struct name_lookup *lookup, const char *kind);

#endif
