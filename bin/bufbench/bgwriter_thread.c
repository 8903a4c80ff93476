/* Runs a pool's background writer in a thread. */
#include "bgwriter_thread.h"

#include <signal.h>
#include <string.h>

#include "bin/common/cli.h"
#include "bin/common/clock.h"

#define LONG_MEMORY_US (UINT64_C(1000000) * 86400 * 30)

static void *run_rounds(void *arg)
{
	struct bgwriter_thread *bgwriter = arg;

	while (!bgwriter->stopping && !bgwriter->failed) {
		bgwriter->failed = cli_status(bp_writer_step(bgwriter->writer));
		bgwriter->rounds++;
	}
	return NULL;
}

int bgwriter_thread_start(struct bgwriter_thread *bgwriter, const struct scratch_pool *scratch)
{
	sigset_t all;
	sigset_t old;

	if (bp_attach(scratch->name, &bgwriter->pool) < 0 ||
	    bp_set(bgwriter->pool, "checkpoint_interval", 0) < 0 ||
	    bp_set(bgwriter->pool, "advice_memory", LONG_MEMORY_US) < 0 ||
	    bp_writer_open(bgwriter->pool, &bgwriter->writer) < 0)
		return pool_error();
	/* The new thread blocks all signals: they are for the one that supervises workers. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);

	int err = pthread_create(&bgwriter->thread, NULL, run_rounds, bgwriter);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	bgwriter->started = err == 0;
	return err ? cli_error("cannot start the background writer: %s", strerror(err)) : 0;
}

int bgwriter_thread_stop(struct bgwriter_thread *bgwriter)
{
	bgwriter->stopping = true;
	if (bgwriter->started) {
		bp_writer_wake(bgwriter->writer);
		pthread_join(bgwriter->thread, NULL);
	}
	bp_writer_close(bgwriter->writer);
	return (bgwriter->pool && cli_status(bp_detach(bgwriter->pool))) || bgwriter->failed;
}
