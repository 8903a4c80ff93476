/* The process's side of a pool and of an open file. */
#ifndef LIB_POOL_H
#define LIB_POOL_H

#include "bufpool-admin.h"
#include "shm/base/segment.h"

#define IDLE_DESCRIPTORS 32
#define RUN_PAGES 32 /* The most that one system call reads or writes. */

struct descriptor;

struct bp_pool {
	struct segment seg;
	_Atomic int64_t patience_ns;
	void *mark;
	const char *name; /* Within seg.path. */

	/* Root working on another user's pool takes that user's rights to files. */
	bool lent_rights;
	uid_t owner;
	gid_t group;

	/* Guarded by process_lock(). */
	bp_file *handles;
	struct descriptor **descriptors; /* A list for each file entry. */
	struct descriptor *idle[IDLE_DESCRIPTORS];
	uint32_t idle_hand;
};

struct bp_file {
	bp_pool *pool;
	struct file_entry *entry;
	/* Copies, which spare a hit a load each. */
	const struct header *header;
	const _Atomic uint32_t *buckets;
	struct buffer *buffers;
	char *pages;
	uint64_t page_size;
	uint64_t first_tag;

	uint32_t id;
	unsigned flags;
	struct descriptor *plain;
	struct descriptor *direct; /* With BP_DIRECT. */
	void *mark;
	bp_scan *scans;
	bp_file *next; /* With prev and scans, guarded by process_lock(). */
	bp_file **prev;
};

/* `alone`: fail with -EBUSY if anybody else is attached, and keep them out. */
int pool_attach(const char *name, bool alone, bp_pool **result);
/* Whether the segment still has its name. */
bool pool_is_named(bp_pool *pool);
/*
 * Opens a file to read it for its real users. `flags`, of BP_DIRECT, BP_CHECKSUM and
 * BP_WRITE_THROUGH, are a guess at theirs: it neither is refused for them nor has anybody refused.
 */
int open_as_guest(bp_pool *pool, const char *path, unsigned flags, bp_file **file);

#endif
