/* The caches under comparison. Each keeps its state in statics, and exits on any error. */
#ifndef TESTS_BENCH_PEER_H
#define TESTS_BENCH_PEER_H

#include "round.h"
#include "workload.h"

#define DATA_FILE "data"

struct peer {
	const char *name;
	/* The timekeeper calls these before and after a round. Either may be NULL. */
	void (*set_up)(const struct workload *workload);
	void (*tear_down)(void);
	void (*work)(const struct workload *workload, struct control *control, uint32_t worker);
	bool may_fail;
};

extern const struct peer peer_postgres, peer_bdb, peer_pread, peer_mmap, peer_mutex;
/* These go through the pages in order: by a scan, and by read(). */
extern const struct peer peer_bufpool_scan, peer_read;
/*
 * These use bp_get() with BP_READ or BP_EDIT; use bp_pread() of a page or BP_WRITE; and run beside
 * idle threads.
 */
extern const struct peer peer_bufpool, peer_bufpool_whole, peer_bufpool_crowded;

/* peer.c */
/* Makes the file at least this many pages long, with each word's index in it, and syncs it. */
void data_grow(const char *path, uint32_t pages);
_Noreturn void wrong_word(uint32_t page, uint32_t word);
/* Returns the operations a second of all workers together. */
double peer_round(const struct peer *peer, const struct workload *workload, uint32_t workers);

#endif
