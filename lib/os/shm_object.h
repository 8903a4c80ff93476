/* Finding the shared-memory object behind a pool. */
#ifndef LIB_OS_SHM_OBJECT_H
#define LIB_OS_SHM_OBJECT_H

#include "shm/base/segment.h"

#include <limits.h>
#include <sys/stat.h>

/* shm_open() keeps its objects here. We use the folder directly, to create a pool in one step. */
#define OBJECT_DIRECTORY "/dev/shm"
#define OBJECT_PREFIX "bufpool."

struct object {
	char path[NAME_MAX + 16];
	const char *name; /* Points into `path`. */
};

bool object_name_is_valid(const char *name);
/* Checks the name and fills in `object`. A NULL name stands for $BUFPOOL_NAME. */
int object_locate(const char *name, struct object *object);
/* Returns an fd of a whole, trustworthy pool in our format, or an error with a message. */
int object_open(const struct object *object, struct stat *st, struct preamble *preamble);
/* Refuses an object on which the liveness lock that this process has just taken did not last. */
int object_check_locks(struct segment *seg, const char *name);
/* Explains an error of segment_map(), and returns it. */
int object_fail_map(int err, const char *name, const struct geometry *geometry);
/* Returns the process's RLIMIT_AS. */
uint64_t address_space_limit(void);

#endif
