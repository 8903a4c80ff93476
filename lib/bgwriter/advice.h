/* Reading the advice that bgwriter publishes. */
#ifndef LIB_BGWRITER_ADVICE_H
#define LIB_BGWRITER_ADVICE_H

#include "shm/base/segment.h"

/* A private copy of the published advice: the miss ratio at each size, smallest first. */
struct curve {
	uint32_t count;
	uint32_t current; /* With `recommended`, an index of the arrays. */
	uint32_t recommended;
	double tolerance; /* A miss ratio within this of the best is as good. */
	uint32_t buffers[ADVICE_POINTS];
	double miss_ratios[ADVICE_POINTS];
	double write_ratios[ADVICE_POINTS];
	double gets;
	bool warm;
};

/* Copies the advice. Returns false if bgwriter has seen too little traffic at the present size. */
bool curve_read(const struct segment *seg, struct curve *curve);

#endif
