/* The state that all threads of a process share, across a fork too. */
#include "lib/base/process.h"

#include "shm/base/mutex.h"

static struct guard process_guard = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static uint64_t generation;
static _Atomic uint64_t forks;

uint64_t process_generation(void)
{
	return generation;
}

uint64_t process_forks(void)
{
	return forks;
}

void process_lock(void)
{
	guard_lock(&process_guard);
}

void process_unlock(void)
{
	guard_unlock(&process_guard);
}

void process_before_fork(void)
{
	process_lock();
	life_lock();
}

void process_after_fork(bool in_child)
{
	generation += in_child;
	forks++;
	life_unlock();
	process_unlock();
}
