#ifndef LIB_LISTING_H
#define LIB_LISTING_H

#include "lib/base/session.h"

/* The files that a long listing has lately named. Starts as zeros. */
#define KNOWN_FILES 16
struct known_files {
	struct known_file {
		uint64_t id;
		char path[PATH_MAX];
	} files[KNOWN_FILES];
};

/* Lasts until the next call. */
const struct known_file *known_file(struct known_files *known, const struct segment *seg,
				    uint32_t file);

#endif
