/* A session is one thread's use of one attachment: its slot, and the pages that it holds. */
#ifndef LIB_BASE_SESSION_H
#define LIB_BASE_SESSION_H

#include "lib/base/handle.h"
#include "shm/lock/wait.h"

#include <errno.h>

#define WRITE_FAILURES 8

struct ring;
struct tier_scratch;
struct uring;

/* The indexes of bp_page's reserved words. */
enum {
	PAGE_TICKET,
	PAGE_HOLD
};

static inline uint32_t hold_of(const bp_page *page)
{
	return page->reserved[PAGE_HOLD] % SLOT_HOLDS;
}

/* Whether a page that is held in this mode may be changed. */
static inline bool mode_changes(unsigned mode)
{
	return mode == BP_WRITE || mode == BP_EDIT || mode == BP_OVERWRITE;
}

/* The thread's private record of a hold, to which a bp_page refers. */
struct held {
	uint64_t ticket;
	struct buffer *buffer;
	/* NULL once the page is put. Any thread that closes a file reads this field. */
	bp_file *_Atomic file;
	uint32_t log;	/* The log file that the current change has named, or 0. */
	uint32_t end;	/* The commit makes the file cover so many of the page's bytes. */
	uint8_t mode;	/* 0 if the caller holds nothing here. */
	uint8_t area;	/* The undo area, in a mode that changes. */
	bool changing;	/* The undo area is live. */
	bool was_clean; /* The page was clean when the change began. */
};

/*
 * Under BUFPOOL_CHECK, the copies of pages that a thread's caller works on; see lib/page/misuse.h.
 */
#define COPY_STRIDE (UINT64_C(2) * MAX_PAGE_SIZE) /* The gap catches a store just past a page. */
#define COPY_SPACE (256 * COPY_STRIDE)
struct copies {
	char *space;
	uint64_t turn;
	struct page_copy {
		char *data;	      /* NULL if the hold is free. */
		uint32_t early_store; /* The offset of a store that came before its bp_edit(). */
		uint8_t allowed[MAX_PAGE_SIZE / 8]; /* A bit for each byte. */
	} of[CALLER_HOLDS];
};

struct session {
	bp_pool *_Atomic pool; /* NULL once another thread has detached it. */
	/* The latest ticket. It starts at random, so no other session's page passes for ours. */
	uint64_t tickets;
	/* A hit whose ticket is at most this goes into the shared hit stats; see hit_stats.h. */
	uint64_t publish_below;
	uint32_t hits_published;
	struct thread thread;
	struct held held[SLOT_HOLDS];
	struct ring *ring; /* The ring that supplies buffers during a scan's call. */
	/* How many of the coming gets will find pages that this call has just read in. */
	uint32_t read_ahead;
	uint32_t log_depth;    /* The number of nested log syncs under way. */
	char *checksum_copies; /* Space for copies of a run of pages with their checksums. */

	/*
	 * It is 1 under BUFPOOL_CHECK, and flips a bit of the caller's tickets so that no shortcut
	 * takes them.
	 */
	uint8_t checking;
	struct copies *copies;

	struct uring *uring; /* It changes under fork_lock(). */
	bool uring_refused;

	char *journal_scratch; /* Space for a record, and behind it for a frame. */
	uint32_t journal_due;  /* A journal that wants draining or a checkpoint after this call. */
	bool patient;	       /* Each batch of a flush may wait for the whole time limit. */
	bool pausable; /* The caller can go on with a write-back that wait_pauses_io() ends. */

	struct tier_scratch *tier_scratch; /* Space for compressing and decompressing a page. */
	/* The count of pages offered to the tier from files that do not compress. */
	uint32_t tier_offers;

	/* Files that this thread lately failed to write, which its evictions pass over. */
	struct {
		uint32_t file;
		uint64_t at_ns;
	} write_failures[WRITE_FAILURES];

	struct session *next_of_thread;
	struct session *next; /* Guarded by process_lock(). */
};

/* The thread's latest session, at the head of its list. Never NULL. */
extern _Thread_local struct session *current_session __attribute__((tls_model("initial-exec")));

/* Finds this thread's session of the pool, or starts one, and makes it current_session. */
int session_find(bp_pool *pool, struct session **result);

static inline void session_begin(struct session *session, bool nowait)
{
	wait_begin(&session->thread, PEEK(PEEK(session->pool)->timeout_ns), nowait);
}

/* Starts a library call. A thread's first call on an attachment occupies a slot. */
static inline int session_enter(bp_pool *pool, struct session **result)
{
	*result = current_session;
	if (PEEK((*result)->pool) != pool) {
		int err = session_find(pool, result);

		if (err < 0)
			return err;
	}
	session_begin(*result, false);
	return 0;
}

static inline void held_begin(struct held *held, bp_file *file, unsigned mode, int area)
{
	POKE(held->file, file);
	held->mode = (uint8_t)mode;
	held->area = (uint8_t)area;
	held->log = 0;
}

static inline void held_end(struct held *held)
{
	POKE(held->file, NULL);
	held->mode = 0;
}

static inline bool session_holds(const struct session *session, const bp_page *page)
{
	const struct held *held = &session->held[hold_of(page)];

	return held->mode && held->ticket == (page->reserved[PAGE_TICKET] ^ session->checking);
}

/* Returns whether any thread of this process holds a page through the handle. */
bool sessions_use(const bp_file *file);
/* Returns the session of this thread in which the page is held, or NULL. */
struct session *session_of_page(const bp_page *page);
/* The same among all threads. The caller holds process_lock(). */
struct session *session_of_any_thread(const bp_page *page);
/* Returns how many pages the attachment's threads hold. */
uint32_t sessions_held(const bp_pool *pool);
/* Ends every thread's session of the attachment, and releases their slots. */
void sessions_end(const bp_pool *pool);
/* Ends the calling thread's sessions. What it still holds is undone, as after a death. */
void sessions_end_own(void);
/* In a forked child, forgets all sessions. Their slots stay the parent's. */
void sessions_forget(void);
/* Between these two calls, a thread that exits ends its sessions. */
int sessions_set_up(void);
void sessions_tear_down(void);

#endif
