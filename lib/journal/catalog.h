/* The files that a journal's ops are to be replayed into, under their last names. */
#ifndef LIB_JOURNAL_CATALOG_H
#define LIB_JOURNAL_CATALOG_H

#include "lib/journal/reader.h"

#include <limits.h>

struct member {
	uint32_t id;
	int fd;	   /* Where its ops go. Replay opens the file if this is negative. */
	bool skip; /* Its ops go nowhere. */
	uint64_t length;
	uint64_t shortest; /* The file has been at least this long since it was last stored. */
	uint64_t mtime_ns; /* The first that the journal gives it, or 0. */
	struct file_identity identity; /* Without a device. */
	char name[NAME_MAX + 1];
};

struct catalog {
	struct member *members; /* In the order of their ids. */
	uint32_t count;
	uint32_t capacity;
	/* A change of name that has no recorded outcome. `from` is empty if there is none. */
	char from[NAME_MAX + 1];
	char to[NAME_MAX + 1];
};

/* Reads the journal into a zeroed catalog. What was read before a failure stays. */
int catalog_read(struct catalog *catalog, struct reader *reader);
/* Applies or forgets the change of name that has no outcome. */
void catalog_settle(struct catalog *catalog, bool happened);
void catalog_free(struct catalog *catalog);

/* These return NULL if there is no such member. */
struct member *catalog_find(const struct catalog *catalog, uint32_t id);
struct member *catalog_find_name(const struct catalog *catalog, const char *name);

#endif
