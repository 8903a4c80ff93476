/*
 * bufpool: one cache of the pages of ordinary files, shared by many processes. See bufpool(7).
 *
 * An int or ssize_t result is 0, a count, or a negative errno; bp_errmsg() then tells more.
 */
#ifndef BUFPOOL_H
#define BUFPOOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bp_pool bp_pool;
typedef struct bp_file bp_file;
typedef struct bp_scan bp_scan;

/* A held page. It may be moved by assignment, and is put by the thread that got it. */
typedef struct bp_page {
	void *data;
	uint64_t number;
	uint64_t reserved[6];
} bp_page;

/* For bp_open(): BP_RDONLY or BP_RDWR, plus any of the rest. */
#define BP_RDONLY 0x0100U
#define BP_RDWR 0x0200U
#define BP_CREATE 0x0400U	 /* Create it if it is missing. */
#define BP_EXCL 0x0800U		 /* With BP_CREATE: fail if it exists. */
#define BP_DIRECT 0x1000U	 /* Bypass the kernel's cache. */
#define BP_CHECKSUM 0x2000U	 /* The last 8 bytes of each page are the pool's. */
#define BP_WRITE_THROUGH 0x4000U /* Changed by bp_pwrite() and bp_truncate() only, at once. */
#define BP_DURABLE 0x8000U	 /* After a power cut, its folder's are as at one moment. */

/* For bp_get() and bp_relock(): one mode, with or without BP_NOWAIT. */
#define BP_READ 1U	   /* Read in place, beside other readers. */
#define BP_WRITE 2U	   /* Change any byte. */
#define BP_EDIT 3U	   /* Change the ranges announced with bp_edit(). */
#define BP_OVERWRITE 4U	   /* As BP_WRITE, starting from zeros. */
#define BP_PIN 5U	   /* Only keep the page in the pool. */
#define BP_NOWAIT 0x10U	   /* EAGAIN rather than wait for another holder. */
#define BP_IF_CACHED 0x40U /* For bp_get(): EAGAIN rather than read the page in. */

/* Describes this thread's last error: its cause, and what to do about it. */
const char *bp_errmsg(void);
const char *bp_version(void);

/* A NULL name stands for $BUFPOOL_NAME. */
int bp_attach(const char *name, bp_pool **pool);
/* Closes the attachment's files. EBUSY, with nothing done, while it has pages held. */
int bp_detach(bp_pool *pool);
size_t bp_page_size(const bp_pool *pool);
/* Limits each call's waits, for all threads of this attachment. -1, the default, means no limit. */
int bp_set_timeout(bp_pool *pool, int milliseconds);
/*
 * While `how` is 1, a signal handler that interrupts a wait of this thread ends the call's time
 * limit; with -1 no call waits at all. Returns nonzero if that has happened since the last call. A
 * handler may call it with 2, which also ends a journal's replay.
 */
int bp_interruptible(int how);

int bp_open(bp_pool *pool, const char *path, unsigned flags, bp_file **file);
/*
 * Fails with EBUSY, and does nothing, while any thread holds a page from the handle. After any
 * other error but EINTR the handle is closed all the same.
 */
int bp_close(bp_file *file);
int64_t bp_size(bp_file *file);
/* Returns 1 once the file was unlinked or renamed over. */
int bp_stale(bp_file *file);
int bp_truncate(bp_file *file, uint64_t bytes);
/* Makes the file at least that long. It never shrinks a file. */
int bp_extend(bp_file *file, uint64_t bytes);
int bp_unlink(bp_pool *pool, const char *path);
int bp_rename(bp_pool *pool, const char *from, const char *to);

int bp_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page);
/* Adds a zeroed page at the end of the file, held as by BP_WRITE. */
int bp_append(bp_file *file, bp_page *page);
int bp_edit(bp_page *page, size_t offset, size_t length);
/*
 * Switches a held page to another mode. Changes so far are kept, as by bp_put(). After a failure
 * the page is still held: as before for EINVAL, EBADF, ENOBUFS and EAGAIN, and otherwise only
 * pinned.
 */
int bp_relock(bp_page *page, unsigned mode);
/*
 * A put can fail only for a durable page, or under BUFPOOL_CHECK. It has then undone the change,
 * and let the page go, unless the error is EINTR.
 */
int bp_put(bp_page *page);
/*
 * Puts pages and commits their changes together: a death keeps all of them or none. The pages may
 * belong to several files of one attachment.
 */
int bp_put_all(bp_page *const pages[], size_t count);
int bp_undo(bp_page *page);
int bp_undo_all(bp_page *const pages[], size_t count);
/* As bp_undo(), for a page of any thread that is not in the library until this returns. */
int bp_abandon(bp_page *page);
/* Reads those of the pages that are missing into the pool, in large pieces, and holds none. */
int bp_prefetch(bp_file *file, uint64_t number, size_t count);
/*
 * As bp_prefetch(), for pages in any order. Numbers may repeat; those past the end are passed over.
 */
int bp_prefetch_pages(bp_file *file, const uint64_t *numbers, size_t count);

/* Added to a scan's mode: start where the others are, and wrap around. */
#define BP_ANY_ORDER 0x20U
#define BP_TO_END UINT64_MAX /* As a scan's count. */
#define BP_RING_AUTO (-1)    /* As a scan's ring: let the pool choose. */

/*
 * Goes through `count` pages from `first`, reading ahead and recycling a ring of `ring` buffers (0:
 * none). BP_READ reads; BP_WRITE and BP_EDIT change; all three stop where the file ended when the
 * scan began. BP_OVERWRITE is a bulk load, which grows the file; with BP_TO_END it goes on until it
 * is closed. A scan is used by one thread at a time, and is closed before its file.
 */
int bp_scan_open(bp_file *file, uint64_t first, uint64_t count, unsigned mode, int ring,
		 bp_scan **scan);
/*
 * Returns 1 with a page that the caller puts, or 0 at the end. After an error, the same page is
 * next.
 */
int bp_scan_next(bp_scan *scan, bp_page *page);
int bp_scan_close(bp_scan *scan);

/*
 * Both are atomic page by page. The count is short only at the end of the file, or after an error.
 */
ssize_t bp_pread(bp_file *file, void *buf, size_t length, uint64_t offset);
ssize_t bp_pwrite(bp_file *file, const void *buf, size_t length, uint64_t offset);

/*
 * For a BP_WRITE_THROUGH file that others write without the pool; call both under a lock that keeps
 * every writer out. bp_refresh() returns 1 if the file has changed and its pages were dropped.
 * bp_vouch() declares that the changes since then went through the pool, or just set the length.
 */
int bp_refresh(bp_file *file);
int bp_vouch(bp_file *file);

/*
 * The log rule. The page, held to be changed, reaches its file only once all that was put in `log`,
 * up to and including this page's commit, is on stable storage.
 */
int bp_write_after(bp_page *page, bp_file *log);
int bp_sync(bp_file *file);
int bp_checkpoint(bp_pool *pool);

#ifdef __cplusplus
}
#endif

#endif
