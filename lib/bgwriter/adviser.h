/* The background writer's part in advice: it runs the miniatures, and publishes their counts. */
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
	double budget; /* Events that it may still take. */
	uint64_t round_ns;
	uint64_t gets; /* The pool's counts, as far as they are accounted for. */
	uint64_t misses;
	uint64_t recycled;
	uint64_t window_gets;	/* Since `warm` was last decided. */
	uint64_t window_misses; /* The largest miniature's, in that time. */
	int trend;		/* The way that autosize has been pointing, and since when. */
	uint64_t trend_ns;
};

/* Takes in the traffic since the last round. True if more is to be expected. */
bool adviser_round(struct adviser *adviser, struct segment *seg);
/* Ends the sampling, and withdraws the advice. */
void adviser_stop(struct segment *seg);
void adviser_free(struct adviser *adviser);

#endif
