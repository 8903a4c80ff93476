/* Collects a pool's predictions of its miss ratio at other sizes. */
#include "prediction.h"

#include <errno.h>

#include "bin/common/cli.h"
#include "bin/common/clock.h"

static int keep_advice(const struct bp_advice *advice, void *arg)
{
	struct prediction *prediction = arg;

	prediction->sizes[prediction->count++] = *advice;
	return prediction->count == MAX_PREDICTED_SIZES;
}

int prediction_take(struct prediction *prediction, struct bgwriter_thread *bgwriter)
{
	prediction->count = 0;
	/* We wait for two rounds, since the first may have begun before this call. */
	for (uint64_t enough = bgwriter->rounds + 2; bgwriter->rounds < enough;) {
		if (bgwriter->failed || stop_signal)
			return 1;
		bp_writer_wake(bgwriter->writer);
		sleep_until(now_ns() + NS_PER_MS);
	}

	int result = bp_advise(bgwriter->pool, keep_advice, prediction);

	return result == -ENODATA ? 0 : cli_status(result);
}

const struct bp_advice *prediction_for(const struct prediction *prediction, uint64_t size_bytes)
{
	for (size_t i = 0; i < prediction->count; i++)
		if (prediction->sizes[i].size_bytes == size_bytes)
			return &prediction->sizes[i];
	return NULL;
}
