/* A pool's predictions of its miss ratio at other sizes. */
#ifndef BUFBENCH_PREDICTION_H
#define BUFBENCH_PREDICTION_H

#include "bgwriter_thread.h"

#define MAX_PREDICTED_SIZES 32

/* A pool's advice. It is empty if the pool has seen too little. */
struct prediction {
	struct bp_advice sizes[MAX_PREDICTED_SIZES];
	size_t count;
};

/* It covers all that happened before the call, however long the writer takes. */
int prediction_take(struct prediction *prediction, struct bgwriter_thread *bgwriter);
/* NULL if it says nothing of that size. */
const struct bp_advice *prediction_for(const struct prediction *prediction, uint64_t size_bytes);

#endif
