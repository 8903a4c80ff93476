/* The runners of the race. Each keeps its state in statics, and dies of any error. */
#ifndef TESTS_BENCH_PEER_H
#define TESTS_BENCH_PEER_H

#include "round.h"
#include "workload.h"

#define DATA_FILE "data"

struct peer {
	const char *name;
	/* Around a round, in the timekeeper. Either may be NULL. */
	void (*set_up)(const struct load *load);
	void (*tear_down)(void);
	void (*work)(const struct load *load, struct control *control, uint32_t worker);
	bool may_fail;
};

extern const struct peer peer_postgres, peer_bdb, peer_pread, peer_mmap;
/* By bp_get() with BP_READ or BP_EDIT; by bp_pread() of a page or BP_WRITE; beside idle threads. */
extern const struct peer peer_bufpool, peer_bufpool_whole, peer_bufpool_crowded;

/* peer.c */
_Noreturn void wrong_word(uint32_t page, uint32_t word);
/* Operations a second, of all workers together. */
double peer_round(const struct peer *peer, const struct load *load, uint32_t workers);

#endif
