/* Keeping the library free of cancellation points. */
#ifndef SHM_BASE_CANCEL_H
#define SHM_BASE_CANCEL_H

#include <pthread.h>

static inline int cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void cancel_restore(const int *state)
{
	int disabled;

	pthread_setcancelstate(*state, &disabled);
}

/*
 * The thread cannot be cancelled until the block ends. Every public function that may open, close,
 * read, write or sync has this. Gets and puts have it only around their I/O, which is rarer.
 */
#define NO_CANCEL()                                                                                \
	const int cancel_state __attribute__((cleanup(cancel_restore), unused)) = cancel_disable()

#endif
