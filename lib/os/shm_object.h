/* The shared-memory object behind a pool: its name, and whether it can be trusted. */
#ifndef LIB_OS_SHM_OBJECT_H
#define LIB_OS_SHM_OBJECT_H

#include "shm/base/layout.h"

#include <limits.h>
#include <sys/stat.h>

/* Where shm_open() keeps its objects. We go there ourselves, to create a pool in one step. */
#define OBJECT_DIRECTORY "/dev/shm"
#define OBJECT_PREFIX "bufpool."

struct object {
	char path[NAME_MAX + 16];
	const char *name; /* Within path. */
};

bool object_name_is_valid(const char *name);
/* A NULL name stands for $BUFPOOL_NAME. */
int object_locate(const char *name, struct object *object);
/* Returns a descriptor of a whole, trustworthy pool in our format. */
int object_open(const struct object *object, struct stat *st, struct preamble *preamble);

#endif
