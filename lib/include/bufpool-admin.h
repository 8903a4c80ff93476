/*
 * Creating, inspecting and maintaining pools. See bufpool(7).
 *
 * Listings call a visitor for each item. The item is the library's, lasts for that call, and may
 * gain fields at its end in later releases. A visitor that returns other than 0 ends the listing,
 * which returns that value. Listings take no lock and wait for nobody.
 */
#ifndef BUFPOOL_ADMIN_H
#define BUFPOOL_ADMIN_H

#include "bufpool.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from {.struct_size = sizeof(struct bp_config)}. A field that is 0 gets its default. */
struct bp_config {
	size_t struct_size;
	uint64_t size_bytes;	 /* Page buffers only, rounded down to whole pages. Required. */
	uint64_t max_size_bytes; /* Default: the machine's memory. */
	const char *policy;	 /* Default: "density". */
	uint32_t page_size;	 /* Default: 8192. */
	uint32_t max_threads;	 /* Default: 1024. */
	uint32_t max_files;	 /* Default: 4096. */
	uint32_t mode;		 /* Default: 0600. 0660 shares it with the creator's group. */
	uint64_t compress_bytes; /* The compressed tier, beside size_bytes. Default: none. */
};

#define BP_IF_MISSING 0x1U /* bp_create(): return 1 if a usable pool has that name already. */
#define BP_FORCE 0x2U	   /* bp_remove(): even if in use, damaged, or not all written. */

/* In bp_create() and bp_remove(), a NULL name stands for $BUFPOOL_NAME. */
int bp_create(const char *name, const struct bp_config *config, unsigned flags);
/* Checkpoints first. Returns 1 if it was forced past a failure, which bp_errmsg() describes. */
int bp_remove(const char *name, unsigned flags);
/* The names of this machine's pools, sorted, whether or not the caller can attach to them. */
int bp_list(int (*visit)(const char *name, void *arg), void *arg);

/* The library owns this struct, which lasts for one call of `progress` and may gain fields. */
struct bp_resize_progress {
	uint64_t done; /* Of `total` buffers to be added or emptied. */
	uint64_t total;
	const char *held_path; /* The file of a page that it is waiting for, or NULL. */
	uint64_t held_page;
	pid_t holder_pid;
};

#define BP_RELATIVE 0x4U /* bp_resize(): by that many bytes, up or down. */

/*
 * Resizes a live pool, and obeys bp_set_timeout() while a page is held. `progress`, unless NULL, is
 * called often and must not use the pool; if it returns other than 0, the resize fails with
 * ECANCELED. After an error the size is as before.
 */
int bp_resize(bp_pool *pool, int64_t bytes, unsigned flags,
	      int (*progress)(const struct bp_resize_progress *progress, void *arg), void *arg);
/*
 * Gives the compressed tier another size, and empties it; 0 switches it off. Obeys
 * bp_set_timeout().
 */
int bp_resize_tier(bp_pool *pool, uint64_t bytes);

/* What the recent traffic would have cost at one size. */
struct bp_advice {
	uint64_t size_bytes;
	double miss_ratio;
	double writes_per_get; /* Evictions of dirty pages, per get. */
	uint64_t gets;	       /* The gets that the prediction rests on. */
	int current;	       /* 1 for the present size. */
	int recommended;       /* 1 for the smallest that is about as good as any. */
	int warm; /* 0 while new pages keep coming, and it cannot tell whether less would do. */
};

/*
 * Lists the advice, smallest size first. ESRCH without bgwriter; ENODATA if it has seen too little.
 */
int bp_advise(bp_pool *pool, int (*visit)(const struct bp_advice *advice, void *arg), void *arg);

/* Later releases may add units at the end. */
enum bp_unit {
	BP_UNIT_COUNT,
	BP_UNIT_BYTES,
	BP_UNIT_MICROSECONDS,
	BP_UNIT_TIME, /* Seconds since the epoch. */
	BP_UNIT_BOOLEAN,
	BP_UNIT_TEXT
};

struct bp_stat_info {
	const char *name;
	const char *help;
	const char *text; /* The value, for BP_UNIT_TEXT. */
	uint64_t value;
	enum bp_unit unit;
	int counter; /* 1 if it only grows, until a reset. */
};

int bp_stats(bp_pool *pool, int (*visit)(const struct bp_stat_info *stat, void *arg), void *arg);
/* One value by its name; ENOENT if there is none. */
int bp_stat(bp_pool *pool, const char *name, uint64_t *value);
/* Starts the counters again from 0, for everybody. */
int bp_stats_reset(bp_pool *pool);

/* How long something took, since the last reset. */
struct bp_histogram_info {
	const char *name; /* "lock_wait", "read", "write" or "sync". */
	const char *help;
	const uint64_t *bounds_microseconds; /* Each bucket's longest; the last is UINT64_MAX. */
	const uint64_t *counts;
	uint64_t sum_microseconds;
	uint32_t buckets;
};

int bp_histograms(bp_pool *pool, int (*visit)(const struct bp_histogram_info *histogram, void *arg),
		  void *arg);

struct bp_event_info {
	const char *kind; /* In one word, such as "wait" or "death". */
	const char *text; /* All of it in a sentence. */
	const char *command;
	const char *holder_command; /* Of who was in the way, or NULL. */
	const char *path;	    /* NULL if it is about no file. */
	int64_t page;		    /* -1 if it is about no page. */
	uint64_t number;	    /* From 1. */
	uint64_t missed;	    /* The events just before it that were overwritten unseen. */
	uint64_t time_microseconds; /* When it ended, since the epoch. */
	uint64_t microseconds;	    /* How long it took. */
	uint32_t undone;	    /* The pages whose changes a death took back. */
	pid_t pid;
	pid_t holder_pid;
	int error; /* An errno, or 0. */
	int serious;
};

/* Lists the pool's latest events, oldest first, whose numbers are above `after`. */
int bp_events(bp_pool *pool, uint64_t after,
	      int (*visit)(const struct bp_event_info *event, void *arg), void *arg);

struct bp_file_info {
	const char *path;
	uint64_t size_bytes;
	uint64_t cached; /* Pages. */
	uint64_t dirty;
	uint64_t hits; /* An estimate, for threads that have had many. */
	uint64_t misses;
	uint64_t id;	 /* No other file of this pool ever has it. */
	unsigned flags;	 /* BP_DIRECT, BP_CHECKSUM, BP_WRITE_THROUGH, BP_DURABLE */
	int open;	 /* 1 while a live process has it open. */
	int unlinked;	 /* 1 once it lost its name through the pool. */
	int write_error; /* The errno of the last write-back, if that failed. */
	int sync_error;	 /* The errno of a failed fsync that nobody has cleared. */
	int doubtful;	 /* 1 while its dirty pages wait for bp_keep() or bp_discard(). */
};

int bp_files(bp_pool *pool, int (*visit)(const struct bp_file_info *file, void *arg), void *arg);

struct bp_buffer_info {
	const char *path; /* NULL if the buffer has no page; the rest is then 0. */
	uint64_t file_id;
	uint64_t page;
	uint64_t dirty_microseconds; /* For how long it has been dirty; 0 if it is clean. */
	uint64_t recent_hits;	     /* An estimate, which halves every 16 seconds. */
	uint32_t buffer;	     /* From 1. */
	uint32_t holders;	     /* Holds on it, pins included. */
	unsigned mode;		     /* The strongest of their modes, or 0. */
	pid_t holder_pid;	     /* A process that holds it in that mode. */
};

int bp_buffers(bp_pool *pool, int (*visit)(const struct bp_buffer_info *buffer, void *arg),
	       void *arg);

/* A thread's counters start when it first uses the pool. */
struct bp_thread_info {
	const char *command;
	const char *wait_for;  /* In words, such as "page" or "sync"; NULL unless it is waiting. */
	const char *wait_path; /* The file of the page that it waits for, or NULL. */
	uint64_t wait_page;
	uint64_t wait_microseconds;
	uint64_t hits;
	uint64_t misses;
	uint64_t reads; /* Pages. */
	uint64_t writes;
	uint32_t slot;
	uint32_t held; /* Pages, pins included. */
	pid_t pid;     /* As seen in its own PID namespace. */
	pid_t tid;
	uint32_t blocker_slot; /* Whom it waits for, or 0. */
	pid_t blocker_pid;
};

int bp_threads(bp_pool *pool, int (*visit)(const struct bp_thread_info *thread, void *arg),
	       void *arg);

struct bp_hold_info {
	const char *path;
	uint64_t page;
	uint32_t slot;
	unsigned mode; /* BP_READ, BP_PIN, or BP_WRITE for any that changes. */
};

/* The pages that threads hold, in the order of their slots. */
int bp_holds(bp_pool *pool, int (*visit)(const struct bp_hold_info *hold, void *arg), void *arg);

/* Records every get of every thread. A pool has at most one trace: a second is EBUSY. */
typedef struct bp_trace bp_trace;

struct bp_access {
	const char *path;
	uint64_t file_id;
	uint64_t page;
	int write; /* 1 in a mode that changes. */
};

int bp_trace_open(bp_pool *pool, bp_trace **trace);
/* Lists the gets since the last call, oldest first. Workers never wait for it. */
int bp_trace_read(bp_trace *trace, int (*visit)(const struct bp_access *access, void *arg),
		  void *arg);
/* How many gets were left out so far, because they were not read in time. */
uint64_t bp_trace_dropped(const bp_trace *trace);
void bp_trace_close(bp_trace *trace);

/*
 * Repairs what dead threads left, then verifies every invariant of a live pool. Returns the number
 * of problems, each of which went to `report` unless that is NULL. Obeys bp_set_timeout().
 */
int bp_check(bp_pool *pool, void (*report)(const char *problem, void *arg), void *arg);

/*
 * Verifies the stored pages of a BP_CHECKSUM file, and returns how many are bad. With a pool, the
 * file may be in use and page_size is 0; with a NULL pool, a file in use is EBUSY.
 */
int64_t bp_verify(bp_pool *pool, const char *path, size_t page_size,
		  void (*report)(uint64_t page, void *arg), void *arg);
/* Lets a file be synced again after a failed fsync. Returns that errno, or 0 if there was none. */
int bp_clear_error(bp_pool *pool, const char *path);
/*
 * Drops the pages of a file that is gone from `path`, or was changed there behind the pool's back.
 * Returns how many held unwritten changes. EBUSY while it is open; EEXIST if they can be written.
 */
int64_t bp_discard(bp_pool *pool, const char *path);
/*
 * Writes the pages that a dead process left for a file whose modification time has changed since.
 * Returns how many. EBUSY while it is open; ESTALE if it is surely another file or was rewritten.
 */
int64_t bp_keep(bp_pool *pool, const char *path);
/*
 * Recovers a folder's durable files from their journal, as the next open would. Returns how many.
 * With BP_FORCE it stops at any damage, passes over missing or replaced files, and sets such a
 * journal aside.
 */
int bp_recover(const char *folder, unsigned flags);

/* The library owns this struct, which lasts for one call of `progress` and may gain fields. */
struct bp_backup_progress {
	const char *path; /* The file that it is at. */
	uint64_t done_bytes;
	uint64_t total_bytes; /* It grows when something has to be copied again. */
	const char *left_out; /* Why that file is not in the backup, or NULL. */
};

/*
 * Copies a file into the empty file `destination`, or a folder's files into that empty folder, as
 * they were at one moment during the call. Returns how many files. One that is not durable and
 * keeps changing is left out of a folder, and is EAGAIN alone. The caller syncs `destination`.
 * `progress` is as for bp_resize().
 */
int bp_backup(bp_pool *pool, const char *path, int destination,
	      int (*progress)(const struct bp_backup_progress *progress, void *arg), void *arg);

/* Lists the cached pages, most valuable first, in a file replaced atomically. Returns how many. */
int64_t bp_save(bp_pool *pool, const char *path);
/*
 * Reads the most valuable pages of a saved list, as many as fit, and returns how many it read. Each
 * file passed over goes to `skipped`, unless that is NULL, with an errno; bp_errmsg() tells more.
 */
int64_t bp_load(bp_pool *pool, const char *path,
		void (*skipped)(const char *path, int error, void *arg), void *arg);
/*
 * Reads in a data file from its start, as far as it fits, and returns how many pages it read.
 * `flags` has BP_DIRECT and BP_CHECKSUM if the file's users open it with them.
 */
int64_t bp_prewarm(bp_pool *pool, const char *path, unsigned flags);
/* Writes and drops a file's pages, and returns how many. *held, unless NULL, counts those left. */
int64_t bp_evict(bp_pool *pool, const char *path, uint64_t *held);

/* The background writer's work. A pool has at most one: a second is EBUSY. */
typedef struct bp_writer bp_writer;

int bp_writer_open(bp_pool *pool, bp_writer **writer);
/*
 * Sleeps until a round is due, then repairs dead threads' slots, cleans ahead of the workers and,
 * when its time has come, checkpoints. Returns the pages written. After an error it may be called
 * again; EIDRM, once, tells that the segment has lost its name.
 */
int bp_writer_step(bp_writer *writer);
/* Makes the running or the next bp_writer_step() return soon. Safe in a signal handler. */
void bp_writer_wake(bp_writer *writer);
void bp_writer_close(bp_writer *writer);

/* Settings live in the segment, and take effect at once. */
struct bp_setting_info {
	const char *name;
	const char *help;
	uint64_t value;
	uint64_t default_value;
	uint64_t min;
	uint64_t max;
	enum bp_unit unit;
};

int bp_settings(bp_pool *pool, int (*visit)(const struct bp_setting_info *setting, void *arg),
		void *arg);
/* ENOENT for an unknown name, ERANGE for a value outside its limits. */
int bp_set(bp_pool *pool, const char *name, uint64_t value);
/* Switches to "density", "clock", "lru" or "lru2". The cached pages stay. */
int bp_set_policy(bp_pool *pool, const char *policy);

#ifdef __cplusplus
}
#endif

#endif
