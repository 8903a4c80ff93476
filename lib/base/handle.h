/* Handles: a process's private side of a pool or of an open file. */
#ifndef LIB_BASE_HANDLE_H
#define LIB_BASE_HANDLE_H

#include "bufpool-admin.h"
#include "shm/base/segment.h"

#define BORROWED_FDS 32
#define BATCH_PAGES 64 /* The most pages that the library holds to read or write together. */
#define RUN_PAGES 32   /* The most pages that one system call reads or writes. */

struct cached_fd;
struct locked_folder;

/* An attachment's pool lock for one file; see lib/os/pool_lock.h. */
struct pool_lock {
	struct locked_folder *folder; /* NULL if there is no lock. */
	uint64_t byte;
	uint32_t place; /* Its index in the header's pool_locks plus 1, or 0 if it shares a lock. */
	uint32_t handles;
};

struct bp_pool {
	struct segment seg;
	_Atomic int64_t timeout_ns;
	const char *name; /* Within seg.path. */
	/*
	 * The pool itself or, under BUFPOOL_CHECK, an address that keeps gets from the shortcuts.
	 */
	void *open_mark;

	/* When root works on another user's pool, it uses files with that user's rights. */
	bool lent_rights;
	uid_t owner;
	gid_t group;

	/* These two belong to lib/admin/host.c. */
	bp_pool *next;
	struct liveness for_child;

	/* Guarded by process_lock(). */
	_Atomic uint32_t (*uses)[USE_KINDS]; /* How many handles make each use of each file. */
	bp_file *handles;
	struct cached_fd **fds;			  /* A list of fds for each file entry. */
	struct cached_fd *borrowed[BORROWED_FDS]; /* The fds that were opened without a handle. */
	uint32_t borrowed_hand;
	struct pool_lock *pool_locks; /* One for each file entry. */
	struct locked_folder *folders;
};

/* The part of a scan that bp_close() updates. Guarded by process_lock(). */
struct scan_link {
	bp_file *file; /* NULL once the file is closed. */
	struct scan_link *next;
};

struct bp_file {
	/*
	 * The pool's open_mark, once the handle counts as open in this process. Until then it holds
	 * the handle's own address, which no session has, so that the shortcuts need no test of
	 * their own.
	 */
	void *_Atomic open_in;
	struct file_entry *entry;
	/* The next six fields are cached here, which saves a hit one load for each. */
	const struct header *header;
	const _Atomic uint32_t *buckets;
	struct buffer *buffers;
	char *pages;
	uint64_t page_size;
	uint64_t first_tag;

	bp_pool *pool;
	uint32_t id;
	unsigned flags;
	uint64_t generation; /* The entry's. */
	struct cached_fd *plain;
	struct cached_fd *direct; /* The O_DIRECT fd; NULL without BP_DIRECT. */
	/* The journal's fd, kept for when the process has lost the right to open it; or NULL. */
	struct cached_fd *journal_fd;
	bool has_pool_lock; /* It counts among the handles of its file's pool_lock. */
	struct scan_link *scans;
	bp_file *next; /* process_lock() guards scans, next and prev. */
	bp_file **prev;
};

/* A file's path as a value, for messages. */
struct path {
	char text[PATH_MAX];
};

static inline bool handle_is_open(const bp_file *file)
{
	return atomic_load_explicit(&file->open_in, memory_order_acquire) == file->pool->open_mark;
}

struct path path_of(const struct segment *seg, uint32_t file);

/* Returns 0 if the handle may change its file, and otherwise -EBADF with a message. */
int file_check_writable(const bp_file *file);

/*
 * Returns whether the file reaches past `offset` and no cut is pending. The caller holds the page
 * at that offset.
 */
static inline bool file_reaches_past(const bp_file *file, uint64_t offset)
{
	uint64_t word = atomic_load_explicit(&file->entry->size_word, memory_order_acquire);

	return likely(!(word & SIZE_ANY_CUT)) && likely(offset < word >> SIZE_SHIFT);
}

#endif
