#include "bgwriter_thread.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "bin/common/cli.h"
#include "random.h"

#define LONG_MEMORY_US (UINT64_C(1000000) * 86400 * 30)

static void *clean(void *arg)
{
	struct cleaner *cleaner = arg;

	while (!cleaner->stopping && !cleaner->failed) {
		cleaner->failed = cli_status(bp_writer_step(cleaner->writer));
		cleaner->rounds++;
	}
	return NULL;
}

int cleaner_start(struct cleaner *cleaner, const struct scratch_pool *scratch)
{
	sigset_t all;
	sigset_t old;

	if (bp_attach(scratch->name, &cleaner->pool) < 0 ||
	    bp_set(cleaner->pool, "checkpoint_interval", 0) < 0 ||
	    bp_set(cleaner->pool, "advice_memory", LONG_MEMORY_US) < 0 ||
	    bp_writer_open(cleaner->pool, &cleaner->writer) < 0)
		return pool_error();
	/* Signals are for the thread that tends the workers. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);

	int err = pthread_create(&cleaner->thread, NULL, clean, cleaner);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	cleaner->started = err == 0;
	return err ? cli_error("cannot start the background writer: %s", strerror(err)) : 0;
}

int cleaner_stop(struct cleaner *cleaner)
{
	cleaner->stopping = true;
	if (cleaner->started) {
		bp_writer_wake(cleaner->writer);
		pthread_join(cleaner->thread, NULL);
	}
	bp_writer_close(cleaner->writer);
	return (cleaner->pool && cli_status(bp_detach(cleaner->pool))) || cleaner->failed;
}

static int keep_advice(const struct bp_advice *advice, void *arg)
{
	struct forecast *forecast = arg;

	forecast->sizes[forecast->count++] = *advice;
	return forecast->count == MAX_PREDICTIONS;
}

int forecast_take(struct forecast *forecast, struct cleaner *cleaner)
{
	forecast->count = 0;
	/* The first round may have begun already. */
	for (uint64_t enough = cleaner->rounds + 2; cleaner->rounds < enough;) {
		if (cleaner->failed || stop_signal)
			return 1;
		bp_writer_wake(cleaner->writer);
		sleep_until(now_ns() + NS_PER_MS);
	}

	int result = bp_advise(cleaner->pool, keep_advice, forecast);

	return result == -ENODATA ? 0 : cli_status(result);
}

const struct bp_advice *forecast_for(const struct forecast *forecast, uint64_t size_bytes)
{
	for (size_t i = 0; i < forecast->count; i++)
		if (forecast->sizes[i].size_bytes == size_bytes)
			return &forecast->sizes[i];
	return NULL;
}
