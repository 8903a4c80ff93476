/* Computing the advice, in bgwriter: the simulators' counts are published as the advice. */
#ifndef LIB_BGWRITER_ADVISER_H
#define LIB_BGWRITER_ADVISER_H

#include "lib/bgwriter/simulator.h"

struct adviser {
	struct simulator simulators[ADVICE_POINTS];
	uint32_t buffers; /* The pool's size and policy when they were made; 0 if there are none. */
	uint32_t policy;
	uint32_t shift;
	uint32_t resets;
	bool paused;
	double budget; /* Events that it may still simulate. */
	uint64_t round_ns;
	uint64_t gets; /* With the next two, the pool's counters as last accounted for. */
	uint64_t misses;
	uint64_t recycled;
	uint64_t window_gets;	/* Since `warm` was last decided. */
	uint64_t window_misses; /* The largest simulator's misses in that window. */
	int trend;		/* 1 while autosize wants to grow, -1 to shrink; since trend_ns. */
	uint64_t trend_ns;
};

/* Simulates the traffic since the last round. Returns true if more samples are expected. */
bool adviser_round(struct adviser *adviser, struct segment *seg);
/* Ends the sampling, and withdraws the advice. */
void adviser_stop(struct segment *seg);
void adviser_free(struct adviser *adviser);

#endif
