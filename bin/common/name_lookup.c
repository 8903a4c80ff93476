/* Finds the name that is closest to a misspelt word. */
#include "name_lookup.h"

#include "cli.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
	WORD_MAX = 24
};

/* Counts the letters to add, drop, change or swap. Neither word is longer than WORD_MAX. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t cost[WORD_MAX + 1][WORD_MAX + 1] = {{0}};
	size_t rows = strlen(a);
	size_t columns = strlen(b);

	for (size_t i = 0; i <= rows; i++)
		for (size_t j = 0; j <= columns; j++) {
			size_t best = i + j;

			if (i > 0 && j > 0)
				best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					   cost[i - 1][j - 1] +
						   (tolower((unsigned char)a[i - 1]) != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	return cost[rows][columns];
}

bool name_lookup_matches(struct name_lookup *lookup, const char *name)
{
	size_t length = strlen(lookup->word);

	if (strcmp(lookup->word, name) == 0)
		return true;
	if (length > WORD_MAX || strlen(name) > WORD_MAX)
		return false;

	bool begins = length >= 3 && strncmp(name, lookup->word, length) == 0;
	size_t distance = begins ? 1 : edit_distance(lookup->word, name);
	size_t too_far = length < 5 ? 2 : 3;

	if (distance < (lookup->closest ? lookup->distance : too_far)) {
		lookup->closest = name;
		lookup->distance = distance;
	}
	return false;
}

int name_lookup_error(const struct name_lookup *lookup, const char *kind)
{
	if (!lookup->closest)
		return cli_usage_error("unknown %s '%s'", kind, lookup->word);
	return cli_usage_error("unknown %s '%s'; did you mean '%s'?", kind, lookup->word,
			       lookup->closest);
}
