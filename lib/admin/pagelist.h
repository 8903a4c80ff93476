/* The file format of a saved page list, which bufpool-formats(5) describes. */
#ifndef LIB_ADMIN_PAGELIST_H
#define LIB_ADMIN_PAGELIST_H

#include <stddef.h>
#include <stdint.h>

/* These limits belong to the format, and do not follow changes to the pool's own limits. */
#define LIST_MAX_FILES ((UINT32_C(1) << 20) - 1)
#define LIST_MAX_PAGES (UINT64_C(1) << 28)
#define LIST_MAX_PATH 4095U
#define LIST_MAX_PATH_BYTES (UINT64_C(1) << 28) /* The limit for all paths together. */

struct list_header {
	uint32_t page_size;
	uint32_t files;
	uint64_t pages;
};

struct list_file {
	char *path;
	unsigned flags; /* BP_DIRECT, BP_CHECKSUM, BP_WRITE_THROUGH */
};

struct list_page {
	uint64_t number;
	uint32_t file; /* An index of the list's files. */
	float value;   /* For sorting; not stored. */
};

/*
 * Encodes a list into *stored, which the caller frees. Returns its length, or -ENOMEM without a
 * message.
 */
int64_t list_encode(const struct list_header *header, const struct list_file *files,
		    const struct list_page *pages, char **stored);

/* list_read() calls these in the list's order. A negative result ends the reading. */
struct list_visitor {
	int (*header)(const struct list_header *header, void *arg);
	int (*file)(uint32_t index, const struct list_file *file, void *arg);
	int (*page)(const struct list_page *page, void *arg);
	void *arg;
};

/*
 * Reads a list in constant memory. The visitor, if any, is called only if the whole list is sound.
 * Errors come with a message.
 */
int list_read(int fd, const char *name, const struct list_visitor *visitor);

#endif
