/*
 * Everything that lives in the segment.
 *
 * Buffers, slots and files are numbered from 1, so that zeroed memory is an empty pool and 0 means
 * none. Three rules let any process die at any instruction:
 *
 *  - Descriptors are the truth and change by single stores. A thread notes in its own slot what it
 *    is about to work on.
 *  - What a spinlock guards either changes by single stores or is rebuilt from the descriptors.
 *  - The rest is hints, harmless when wrong.
 *
 * The invariants, which shm/pool/check.c verifies:
 *
 *  1. A valid buffer is tagged and in its hash chain. A buffer in a chain is tagged. A tag is in
 *     the chains at most once.
 *  2. A valid buffer's tag names a file entry in use, and a page below that entry's page_limit.
 *  3. A buffer is on the dirty list of its tag's file exactly if its dirty_file says so.
 *  4. An untagged buffer within the size is on the freelist or noted in a slot.
 *  5. A buffer's writer, and a lock's owner, is a slot in use that has noted it.
 *  6. A free slot notes nothing.
 *
 * Lock order: resize, journal checkpoint, group sync, name, file name, file, journal members, file
 * table, pages, length, fsync, ask, syncfs, journal sync, journal drain, spinlock. Nothing is
 * waited for under a spinlock.
 */
#ifndef SHM_BASE_LAYOUT_H
#define SHM_BASE_LAYOUT_H

#include "shm/base/counters.h"
#include "shm/base/event_layout.h"

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEGMENT_MAGIC "bufpool"
#define SEGMENT_FORMAT 2 /* Raise it with any change to the layout or to hash_of(). */

enum {
	MIN_PAGE_SIZE = 4096,
	MAX_PAGE_SIZE = 65536,
	MIN_BUFFERS = 16,
	MAX_SLOTS = 65535,
	MAX_FILES = (1 << 20) - 1,
	PARTITIONS = 256,
	CALLER_HOLDS = 64, /* The other holds of a slot are for the library's own batches. */
	SLOT_HOLDS = 128,
	SLOT_UNDOS = 32,
	SLOT_LOCKS = 16,
	SPARE_PROCESSES = 1023, /* Beyond one for each slot, for those that use none. */
	NAME_LOCKS = 64,
	POOL_LOCKS = 256,
	TURN_CLOCKS = 64,
	MAX_JOURNALS = 64,
	JOURNAL_RING_PAGES = 128, /* A ring holds a few commits of the largest size. */
	SLOT_GROUPS = 32,
	PAGE_RESIDUES = 256,
	PATH_HEAD = 128,
	PATH_TAIL = 4096,
};
#define MAX_POOL_BYTES (UINT64_C(1) << 40)

/* A tag names a page: its file's number in the high bits, its own number in the low bits. */
#define TAG_PAGE_BITS 44
#define MAX_FILE_PAGES (UINT64_C(1) << TAG_PAGE_BITS)

static inline uint64_t tag_make(uint32_t file, uint64_t page)
{
	return (uint64_t)file << TAG_PAGE_BITS | page;
}

static inline uint32_t tag_file(uint64_t tag)
{
	return (uint32_t)(tag >> TAG_PAGE_BITS);
}

static inline uint64_t tag_page(uint64_t tag)
{
	return tag & (MAX_FILE_PAGES - 1);
}

struct lock {
	_Atomic uint32_t word;
};
#define LOCK_OWNER 0xffffU
#define LOCK_SLEEPERS 0x10000U
#define LOCK_DAMAGED 0x20000U /* The last owner died. */

/* The part of a descriptor that a hit reads. */
struct buffer {
	alignas(32) _Atomic uint64_t word; /* The page lock; see pageword.c. */
	_Atomic uint64_t tag;		   /* Changed by the writer, under the partition's lock. */
	_Atomic uint64_t history;	   /* The policy's; a hint. */
	_Atomic uint32_t hash_next;	   /* Written under the partition's lock; read without. */
	_Atomic uint32_t sampled;	   /* See sample.h; a hint. */
};
#define WORD_WRITER UINT64_C(0xffff)
#define WORD_VALID (UINT64_C(1) << 16)	       /* The bytes are the tagged page's. */
#define WORD_SLEEPERS (UINT64_C(1) << 17)      /* Somebody sleeps on this word. */
#define WORD_DRAINING (UINT64_C(1) << 18)      /* The writer sleeps on a reader's hold. */
#define WORD_REPINNED (UINT64_C(1) << 19)      /* Pinned since the writer came. */
#define WORD_READER_TURN (UINT64_C(1) << 20)   /* A reader has waited long; a hint. */
#define WORD_WRITER_TURN (UINT64_C(1) << 21)   /* A writer has waited long; a hint. */
#define WORD_READERS_SLEEP (UINT64_C(1) << 22) /* Some of the sleepers want to read. */
#define WORD_BARS_PINS (UINT64_C(1) << 23)     /* The writer lets no new thread pin the page. */
/* These two spare an edit and the policy a look at the buffer's links. */
#define WORD_DIRTY (UINT64_C(1) << 24)	/* Set only while the page is on its dirty list. */
#define WORD_LOGGED (UINT64_C(1) << 25) /* Clear only while the page names no log. */
/* The group bits start here: one for each group of slots that may read or pin the buffer. */
#define WORD_GROUP_SHIFT 32

/* The part of a descriptor that a hit does not read. */
struct buffer_links {
	/*
	 * The file whose dirty list the buffer is on, or 0. A damaged list is rebuilt from this
	 * field. The list's lock guards it, dirty_next and dirty_prev.
	 */
	_Atomic uint32_t dirty_file;
	uint32_t dirty_next;
	uint32_t dirty_prev;
	uint32_t dirty_serial;	     /* Rises along the dirty list. */
	_Atomic uint32_t free_next;  /* Under the freelist's lock; 0 if not on it. */
	_Atomic uint32_t dirtied_ms; /* A hint, on the clock of coarse_ms(). */
	/* The log to sync before the page is written, or 0. Set before the writer's commit. */
	_Atomic uint32_t log_file;
	_Atomic uint64_t log_sync_number; /* The sync of that log which the page waits for. */
	/* The page is not written until its journal is synced this far. Set before the commit. */
	_Atomic uint64_t journal_position;
	_Atomic uint64_t history_seen; /* The policy's; a hint. */
	_Atomic uint64_t heat;	       /* See heat.h; a hint. */
};

/* The page waits for any sync of its log that begins after its writer has let go. */
#define SYNC_NUMBER_UNKNOWN UINT64_MAX

/* A hold is a kind and a buffer in one word. */
enum hold_kind {
	HOLD_NOTE = 1, /* Keeps nobody out: the slot is, or may become, the buffer's writer. */
	HOLD_PIN,
	HOLD_READ,
	HOLD_FLUSH, /* A read by the library, which will soon end. */
};
#define HOLD_KIND_SHIFT 29

struct undo_record {
	_Atomic uint64_t saved; /* Which 64ths of the page are in the undo area. */
	_Atomic uint32_t buffer;
	/* What follows the commit: UNDO_FRESH, and above it the page's bytes that join the file. */
	_Atomic uint32_t finish;
};

/* The store that commits a record which is in its journal's ring, but not yet below the head. */
enum commit_kind {
	COMMIT_PLAIN,  /* None: the move of the head is the commit. */
	COMMIT_UNDO,   /* The undo areas in `value` stop being live. */
	COMMIT_GROWTH, /* The file's size reaches `value`. */
	COMMIT_CUT,    /* The file's size word shows SIZE_CUT. */
	COMMIT_MEMBER, /* The file's journal_id becomes `value`. */
};

/* What repair needs to tell whether a dead thread's record stands. */
struct commit_note {
	_Atomic uint32_t journal; /* Set last; 0 if there is no note. */
	_Atomic uint32_t kind;
	_Atomic uint32_t file;
	_Atomic uint64_t value;
	_Atomic uint64_t end; /* The head that the record makes. */
};
#define UNDO_FRESH 1U /* The buffer was not valid, and the commit makes it so. */
#define UNDO_GROWTH_SHIFT 1

enum wait_kind {
	WAIT_LOCK = 1, /* For the owner of the lock at offset `target`. */
	WAIT_WRITER,   /* For the writer of buffer `target`. */
	WAIT_READERS,
	WAIT_HOLDERS, /* For the readers and the pins of buffer `target`. */
	WAIT_SLOT,    /* For a slot that is not waiting itself. */
};

/*
 * The shared side of a thread. Only that thread writes it or, after its death, whoever repairs its
 * process.
 */
struct slot {
	alignas(64) _Atomic uint32_t hold_top; /* No hold at or above this index. */
	_Atomic uint32_t rereads;	       /* Reads added under a waiting writer. */
	_Atomic uint32_t holds[SLOT_HOLDS];

	_Atomic uint64_t counters[COUNTER_COUNT]; /* The counters outlive the thread. */
	/* A bit for each undo record in use. The store that clears a bit is the commit. */
	_Atomic uint32_t undo_live;
	/* Notes of the locks taken, as offsets in the segment. */
	_Atomic uint32_t locks[SLOT_LOCKS];
	/* The file for which bp_append() has taken a page and not yet raised the size, or 0. */
	_Atomic uint32_t appending;
	/* The file that the thread is writing to, or 0. */
	_Atomic uint32_t writing;
	/* Set while some of the holds are the library's, and will soon end. */
	_Atomic uint32_t batching;
	/* Set while the thread may touch the compressed tier's memory. */
	_Atomic uint32_t in_tier;
	_Atomic uint32_t in_trace; /* Set while the thread may touch the trace's queue. */
	struct undo_record undos[SLOT_UNDOS];
	struct commit_note commit;
	/* While the kernel has I/O of the thread's in flight, the lock that lasts as long; or 0. */
	_Atomic uint64_t io_lock;
	_Atomic uint64_t
		in_flight[SLOT_HOLDS / 64]; /* The holds whose buffers that I/O may touch. */
	_Atomic uint32_t awaits_io;	    /* All else of a dead thread is repaired. */

	alignas(64) _Atomic uint64_t state; /* Twice the deaths here, plus 1 while in use. */
	/* When a waiter last tested the slot's liveness lock; a hint. */
	_Atomic uint64_t probed_ns;
	/* When a waiter will next look at this slot, and how many more wait meanwhile; hints. */
	_Atomic uint64_t watched_until_ns;
	_Atomic uint32_t followers;
	/* Equal in the slots that one thread has through several attachments. */
	_Atomic uint64_t thread_key;
	_Atomic uint64_t wait_since_ns;
	_Atomic uint64_t wait_tag;
	/* Odd while the thread sleeps; the other wait_ fields do not change then. */
	_Atomic uint32_t wait_serial;
	_Atomic uint32_t wait_kind;
	_Atomic uint32_t wait_target;
	_Atomic uint32_t wait_blocker;
	_Atomic int32_t pid; /* pid, tid and command are for display, and hints. */
	_Atomic int32_t tid;
	_Atomic char command[COMMAND_BYTES];
	_Atomic uint64_t inherited[THREAD_COUNTERS]; /* What earlier threads had counted. */
};

/*
 * Identifies a file better than an inode number, which gets reused. birth_ns and handle_hash are 0
 * where unknown.
 */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t birth_ns;
	uint64_t handle_hash;
};

/* Identifies the folder that holds a file's name. Both are 0 if it is unknown. */
struct folder_identity {
	uint64_t device;
	uint64_t inode;
};

/*
 * The low bits of a file's size_word say what the holder of the file's lock is doing to its length.
 * After a death the lock's next holder ends that work; see lib/file/size.h.
 */
enum size_state {
	SIZE_STEADY,
	SIZE_EXTENDING,	    /* The file may be longer than the size. */
	SIZE_CUT_PLANNED,   /* Gets from cut_to on wait. The cut may still be given up. */
	SIZE_CUT_DISTURBED, /* One such get was let through. */
	SIZE_CUTTING,	    /* No caller holds those pages, and the file may be cut already. */
	SIZE_CUT = 6,	    /* The size is cut_to, and those pages have yet to be dropped. */
};
#define SIZE_STATE 7U
#define SIZE_ANY_CUT 6U	  /* Each of the four states of a cut has one of these bits. */
#define SIZE_FINAL_CUT 4U /* SIZE_CUTTING and SIZE_CUT have this bit. */
#define SIZE_SHIFT 3

enum file_name {
	NAME_LINKED,
	NAME_LOST,    /* The file's path was unlinked, but it has other links. */
	NAME_DELETED, /* The file has no link left, so its pages matter only while it is open. */
};

/* The bits of a file's name_intent: a rename or unlink is under way, or was interrupted. */
#define INTENT_PENDING 1U
#define INTENT_LAST_LINK 2U
#define INTENT_MOVING 4U /* The spare path holds the file's new name. */

/* A buffer that is joining or leaving a dirty list, for the next holder of the lock to mend it. */
struct dirty_step {
	_Atomic uint32_t buffer; /* 0 between steps. */
	uint32_t prev;
	uint32_t next;
	uint32_t others; /* How many other buffers the list has. */
};

/*
 * A process's state word. Each attachment counts as a process, and so does its copy in a forked
 * child. Above these bits the word counts the record's users, so that no two have the same.
 */
#define PROCESS_ATTACHED 1U
#define PROCESS_EXITING 2U /* It has called exit(), and writes back its files itself. */
#define PROCESS_SERIAL 4U

/* Each file has a set of processes for each of these, with a bit for a process. */
enum file_use {
	USE_HANDLE, /* It has a handle, perhaps only inherited, so the entry and its pages must
		       stay. */
	USE_OPEN,   /* It counts as an opener. */
	USE_FLAGS,  /* It depends on the entry's flags. */
	USE_KINDS,
};

/* Only one process at a time has each of these. */
enum role {
	ROLE_BGWRITER,
	ROLE_TRACER,
	ROLE_REMOVER,
	ROLE_COUNT,
};

struct file_entry {
	alignas(64) _Atomic uint64_t size_word;
	_Atomic uint64_t page_limit; /* No page at or above it was ever tagged. */
	/* Odd while the entry is in use; only an overlay's copy-up changes the identity then. */
	_Atomic uint64_t generation;
	_Atomic uint64_t device;
	_Atomic uint64_t inode;
	_Atomic uint64_t birth_ns;
	_Atomic uint64_t handle_hash;
	/* The open flags that others must honour. Under `lock`. */
	_Atomic uint32_t flags;
	/* The file's number in its journal's records, or 0. Under that journal's append_lock. */
	_Atomic uint32_t journal_id;

	alignas(64) struct lock dirty_lock;
	/* The journal that has, or may have, records of the file, or that it is; or 0. */
	_Atomic uint32_t journal;
	_Atomic uint64_t journal_joined; /* The position after the record that made it a member. */
	uint32_t dirty_head;		 /* Oldest first. */
	uint32_t dirty_tail;
	uint32_t dirty_serial; /* The serial of the buffer that joined last. */
	struct dirty_step dirty_step;
	_Atomic uint32_t dirty_count;
	_Atomic uint64_t changes; /* Raised after each change to the file itself. */
	/* No write of data, even one under way, counts as a later change than this. */
	_Atomic uint64_t last_write;
	_Atomic int32_t write_error; /* The error of a failed write of a page; a hint. */
	/* Taken only so that syncs share their writes; see bp_sync(). */
	struct lock group_sync_lock;
	_Atomic uint64_t syncs_begun; /* Syncs of the whole file, numbered for the log rule. */
	_Atomic uint64_t syncs_done;
	/* A bit for each page number that was ever tagged, modulo PAGE_RESIDUES. */
	_Atomic uint64_t residues[PAGE_RESIDUES / 64];
	/* The count of changes after the last write that went into the kernel's cache. */
	_Atomic uint64_t last_cached_write;

	alignas(64) struct lock fsync_lock;
	/* Held from taking an error out of an fd, without a sync, until it is recorded. */
	struct lock ask_lock;
	_Atomic int32_t sync_error;
	/* See lib/file/remount.c. These two and `replayed` change under `lock`. */
	_Atomic bool marked;
	_Atomic bool replaying;
	/* The access time was later than the modification time when they were last recorded. */
	_Atomic bool known_as_read;
	_Atomic uint64_t synced; /* The changes that an fsync has covered. */
	/* The changes that are known to have met no write-back error; see lib/store/fsync.c. */
	_Atomic uint64_t checked;
	/* No fd is a witness until `checked` has reached this. */
	_Atomic uint64_t witness_floor;
	_Atomic uint32_t unwitnessed_syncs;
	_Atomic uint32_t errors_cleared;
	/* An error that a syncfs met, which may be this file's. */
	_Atomic int32_t suspected_error;
	/*
	 * Such an error that was reported while the file was gone. It counts if the file returns.
	 */
	_Atomic int32_t absent_error;
	_Atomic uint64_t name_changes;
	_Atomic uint64_t name_synced;
	_Atomic uint64_t folder_device;
	_Atomic uint64_t folder_inode;
	/* Set once the file was opened by a second path. */
	_Atomic uint32_t aliased;
	/* Guards name, name_intent, the paths and the folder. Its holder keeps the entry in use. */
	struct lock name_lock;
	/* An enum file_name. */
	_Atomic uint32_t name;
	_Atomic uint32_t name_intent;
	_Atomic uint32_t creation_noted; /* name_changes has counted the file's creation. */
	/* Its low bit says which of the file's two paths is current. */
	_Atomic uint32_t path_index;
	_Atomic uint32_t tier_rejects; /* Pages in a row that did not compress; a hint. */
	/* The fingerprint that the cache agrees with, or 0. Set under `lock`. */
	_Atomic uint64_t vouched;

	alignas(64) struct lock lock; /* Taken to open, close or truncate the file. */
	/* The process that is opening the file, for other pools to see; or 0. Under `lock`. */
	_Atomic uint32_t opener;
	/* Held by whoever changes the length of the file itself. It guards the next two. */
	struct lock length_lock;
	_Atomic uint32_t overreserved; /* Disk space may be reserved beyond the size. */
	/* The length that the pool last gave or found the file itself. The rest reads as zeros. */
	_Atomic uint64_t disk_size;
	_Atomic uint64_t cut_to;  /* The size that a cut is to leave. Under `lock`. */
	_Atomic uint64_t cut_end; /* The page at which that cut's work ends. Under `lock`. */
	_Atomic uint32_t cuts;	  /* Raised as each cut ends. */
	/* The low bits of `changes` when the file last had all that its journal has. */
	_Atomic uint32_t replayed;
	/* No caller holds a page at or above both this and the end of the file. */
	_Atomic uint64_t growth_limit;
	/* The file's times after the pool's last change, and when they were first seen. */
	_Atomic uint64_t known_mtime_ns;
	_Atomic uint64_t known_ctime_ns;
	_Atomic uint32_t times_seen_ms;
	_Atomic uint32_t unrecorded; /* A change of the pool's may be missing from those times. */
	_Atomic uint32_t distrusted; /* The next first open drops the clean pages. */
	/* The last look could not tell whether the dirty pages still belong; a hint. */
	_Atomic uint32_t doubtful;
	/* No write or power cut gives a durable file an earlier time than this. It may be 0. */
	_Atomic uint64_t stored_mtime_ns;
	_Atomic uint64_t tier_epoch; /* Only grows; see tier.c. */
	/* The last failed I/O that became an event, and when; hints. */
	_Atomic int32_t recorded_error;
	_Atomic uint32_t recorded_error_ms;
	/* hits and misses are hints, on a cache line that no get reads. */
	_Atomic uint64_t hits;
	_Atomic uint64_t misses;
};

struct partition {
	alignas(64) struct lock lock;
	/* The bucket mask that the latest split of the chains leads to. */
	_Atomic uint32_t next_mask;
	_Atomic uint32_t split_at; /* While it is under way, the buckets below this are split. */
	_Atomic uint32_t moving;   /* The buffer that is changing chains. */
};

/* The dimensions of a pool that are fixed at its creation. */
struct geometry {
	uint32_t page_size;
	uint32_t max_buffers;
	uint32_t max_slots;
	uint32_t max_files;
};

/* The start of the segment. magic and format lie at the same offsets in every format. */
struct preamble {
	char magic[8];
	uint32_t format;
	uint32_t ready;
	uint64_t pool_id;
	struct geometry geometry;
};

enum {
	MAX_USES = 4,
	GAP_BANDS = 10, /* An octave each. */
	AGE_BANDS = 20, /* Half an octave each. */
	HISTORY_CLASSES = (MAX_USES + 1) * GAP_BANDS,
	MODEL_CELLS = HISTORY_CLASSES * AGE_BANDS,
	GHOST_WAYS = 4,	  /* Entries in a bucket; there is a bucket for each buffer. */
	TRIAL_SHARE = 16, /* The buffers of the last size / 16 misses are remembered. */
};

struct density_model {
	alignas(64) _Atomic float values[MODEL_CELLS];
	alignas(64) _Atomic float reuses[MODEL_CELLS];
	_Atomic float exposure[MODEL_CELLS]; /* Time that pages spent in the cell. */
};

struct policy_state {
	alignas(64) _Atomic uint32_t kind;
	_Atomic uint32_t hit_clock; /* A hit changes no history whose low half equals this. */
	/* See sample.h. It lies here because a hit reads this cache line anyway. */
	_Atomic uint32_t sample_epoch;
	_Atomic uint32_t size;
	_Atomic uint32_t scale; /* 2^32 / size */
	/* All ones during a trace. It lies here because a hit reads this cache line anyway. */
	_Atomic uint64_t tracing;
	alignas(64) _Atomic uint64_t hand;
	_Atomic uint32_t now;
	struct density_model model;
};

/* Where a scan is, so that others can join it or wait for it. Both fields are hints. */
#define SCAN_POSITIONS 32
struct scan_position {
	alignas(64) _Atomic uint64_t tag; /* The scan's next page; 0 if the position is free. */
	_Atomic uint32_t seen_ms;
};

#define TIER_COUNTS 64
struct tier_state {
	/* The tier's size, or 0 while it is off. `lock` guards it and `reserved`. */
	alignas(64) _Atomic uint64_t bytes;
	_Atomic uint64_t reserved;	   /* No memory lies beyond this. */
	struct lock lock;		   /* For resizing only; taken with no other. */
	alignas(64) _Atomic uint64_t head; /* The log's next position. */
	/* The number of entries for each region of the log; hints. */
	_Atomic uint64_t counts[TIER_COUNTS];
};

#define SAMPLE_QUEUE 24576
struct sampling {
	alignas(64) _Atomic uint32_t shift; /* One page in 2^shift is sampled. */
	_Atomic uint32_t epoch_length;
	alignas(64) _Atomic uint32_t head;
	_Atomic uint32_t tail;
	_Atomic uint64_t gets_at_stop;
	alignas(64) _Atomic uint64_t queue[SAMPLE_QUEUE];
};

#define TRACE_QUEUE (1U << 20)
struct trace_state {
	alignas(64) _Atomic uint64_t head;
	_Atomic uint64_t dropped;
	alignas(64) _Atomic uint64_t tail; /* Only the tracer moves the tail. */
	_Atomic uint32_t reserved;	   /* The queue may have memory. Under ROLE_TRACER. */
};

/* The advice on the pool's size that bgwriter publishes. All of it is hints. */
#define ADVICE_POINTS 11
struct advice {
	alignas(64) _Atomic uint32_t buffers; /* The size that it is for; 0 if there is none. */
	_Atomic uint32_t warm;
	/* Others raise this to ask bgwriter for fresh advice, and `resets` to clear its counts. */
	_Atomic uint32_t requests;
	_Atomic uint32_t answered;
	_Atomic uint32_t resets;
	_Atomic double gets;
	struct advice_point {
		_Atomic uint32_t buffers; /* 0 if a pool of this size would have too few buffers. */
		_Atomic double misses;
		_Atomic double writes;
	} points[ADVICE_POINTS];
};

enum io_method {
	IO_UNTRIED,
	IO_SINGLE,
	IO_URING,
};

/* Where the next frame goes in a journal's file. */
struct journal_cursor {
	_Atomic uint64_t epoch;
	_Atomic uint64_t epoch_position; /* The position at which the epoch began. */
	_Atomic uint64_t offset;	 /* Within the epoch's stream. */
	_Atomic uint64_t position;
};

/*
 * The journal of one folder's durable files. A position counts the bytes of all records that this
 * struct has ever had, so synced <= drained <= head, and none of them ever falls.
 */
struct journal {
	alignas(64) struct lock append_lock;
	_Atomic uint64_t head;
	_Atomic uint32_t unsynced_ms; /* When the oldest unsynced record was made; a hint. */

	alignas(64) struct lock drain_lock;
	_Atomic uint64_t drained;      /* The ring is free up to here. It follows the cursor. */
	_Atomic uint32_t cursor_index; /* Its low bit says which cursor is current. */
	struct journal_cursor cursors[2];
	_Atomic uint64_t prepared[2]; /* How much of each stream has been written before; hints. */

	alignas(64) struct lock sync_lock;
	_Atomic uint64_t synced;
	_Atomic uint64_t synced_offset; /* The current stream is synced at least this far. */
	_Atomic uint32_t doubtful;	/* A sync began, and is not known to have succeeded. */

	alignas(64) struct lock checkpoint_lock;
	_Atomic uint64_t first_epoch;	 /* Recovery would begin with this one. */
	_Atomic uint32_t delayed;	 /* Nobody is to wait for the checkpoint; a hint. */
	_Atomic uint64_t retry_position; /* Workers try no checkpoint before the head is here. */

	/* Guards which files are members, changes of name in the folder, and all that follows. */
	struct lock members_lock;
	_Atomic uint64_t folder_device;
	_Atomic uint64_t folder_inode;
	_Atomic uint32_t file; /* The entry of the journal's own file; 0 until that exists. */
	_Atomic uint32_t last_id;
	_Atomic uint64_t salt;
	_Atomic uint32_t names_unsynced; /* No frame may be written before the folder is synced. */
	_Atomic uint32_t moving; /* A change of the name `moving_from` has no recorded outcome. */
	char moving_from[256];
};

struct header {
	struct preamble preamble;

	/* This cache line is seldom written. resize_lock guards the three buffer_ fields. */
	alignas(64) _Atomic uint32_t buffer_count; /* The size. */
	_Atomic uint32_t buffer_reach;		   /* No page lies above both this and the size. */
	_Atomic uint32_t buffer_top;		   /* The largest size yet. Descriptors end here. */
	struct lock resize_lock;
	_Atomic uint32_t process_top; /* The highest process record ever used. */
	_Atomic uint32_t slot_top;    /* The highest slot ever used. */
	_Atomic uint32_t file_top;    /* The highest file entry ever used; under table_lock. */
	_Atomic uint64_t created_s;
	_Atomic uint64_t settings[SETTING_COUNT];
	alignas(64) _Atomic uint32_t bucket_masks[PARTITIONS]; /* Under the partitions' locks. */

	alignas(64) struct lock free_lock;
	uint32_t free_head;
	_Atomic uint32_t free_count;
	/* A buffer that is joining or leaving the list, and how many others that has. */
	_Atomic uint32_t free_step;
	uint32_t free_others;
	_Atomic uint32_t free_sweep; /* Buffers up to this one have yet to be looked at again. */
	_Atomic uint32_t free_stale; /* An untagged buffer may be missing from the list. */
	/* The resizer's slot, while the freelist may lack buffers because of it. */
	_Atomic uint32_t free_resizer;

	alignas(64) struct lock table_lock;
	_Atomic uint32_t file_hand; /* The search for an entry to retire goes on from here. */
	_Atomic uint32_t probe_hand;
	_Atomic uint32_t io_method; /* An enum io_method: what the last thread to ask got. */
	struct lock syncfs_lock;    /* Held from a syncfs until its result is recorded. */
	/* Each guards the creating, renaming and unlinking of the names that hash to it. */
	struct lock name_locks[NAME_LOCKS];
	/* The process that has each, or 0. Its record's serial is in the high half. */
	_Atomic uint64_t roles[ROLE_COUNT];
	_Atomic uint32_t pool_locks[POOL_LOCKS]; /* The process that may hold each, or 0. */

	alignas(64) _Atomic uint32_t bgwriter_wakeups; /* bgwriter sleeps on it. */
	/* The WAKE_ON_ events that bgwriter asks to be woken for; see wakeup.h. */
	_Atomic uint32_t bgwriter_wants;

	/* What the counters, and after them the deaths, stood at when they were last reset. */
	alignas(64) _Atomic uint64_t baseline[COUNTER_COUNT + 1];
	_Atomic uint64_t stats_reset_s;

	/* A bit for each journal that has a folder. It changes under table_lock. */
	alignas(64) _Atomic uint64_t journals_used;
	struct journal journals[MAX_JOURNALS];

	/* When a writer last claimed a turn at any of the buffers that share each; hints. */
	alignas(64) _Atomic uint32_t turns_ms[TURN_CLOCKS];

	struct policy_state policy;
	struct tier_state tier;
	struct scan_position scans[SCAN_POSITIONS];
	struct advice advice;
	struct sampling sampling;
	struct trace_state trace;
	struct partition partitions[PARTITIONS];
	struct histogram histograms[HISTOGRAM_SHARDS][TIMINGS];
	struct event_ring events;
};

static_assert(sizeof(struct buffer) == 32, "two descriptors a cache line");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

#endif
