/* Helpers for the commands that deal with a pool's files. */
#ifndef BIN_BUFCTL_FILES_H
#define BIN_BUFCTL_FILES_H

#include "bufctl.h"

#include <sys/stat.h>

#define JOURNAL_NAME "bufpool.journal"

enum file_kind {
	FILE_IS_PLAIN,
	FILE_IS_DURABLE,
	FILE_IS_JOURNAL
};

/* Finds the id of the file at `path`, without opening it. Returns an exit status. */
int find_file(const struct request *request, const char *path, uint64_t *id);
/* Finds a file's kind likewise. One that is not found counts as plain. */
int find_file_kind(const struct request *request, const char *path, enum file_kind *kind);
/* Refuses a path for output if its file is open or dirty in the pool. Returns an exit status. */
int check_unused(const struct request *request, const char *path);

static inline uint64_t file_pages(bp_pool *pool, uint64_t bytes)
{
	return (bytes + bp_page_size(pool) - 1) / bp_page_size(pool);
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline const char *mode_name(unsigned mode)
{
	if (mode == BP_WRITE)
		return "write";
	return mode == BP_READ ? "read" : "pin";
}

#endif
