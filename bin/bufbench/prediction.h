/* A pool's predictions of its miss ratio at other sizes. */
#ifndef BUFBENCH_PREDICTION_H
#define BUFBENCH_PREDICTION_H

#include "bgwriter_thread.h"

#define MAX_PREDICTED_SIZES 32

/* A prediction is a copy of the pool's advice. It is empty if the pool has seen too few gets. */
struct prediction {
	struct bp_advice sizes[MAX_PREDICTED_SIZES];
	size_t count;
};

/*
 * Takes a prediction that covers every get before the call, however long bgwriter takes. Returns an
 * exit status.
 */
int prediction_take(struct prediction *prediction, struct bgwriter_thread *bgwriter);
/* Returns NULL if the prediction does not include that size. */
const struct bp_advice *prediction_for(const struct prediction *prediction, uint64_t size_bytes);

#endif
