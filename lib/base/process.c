/*
 * The state that all threads of a process share. Only the fork handlers change the generation, and
 * they hold process_lock() meanwhile.
 */
#include "lib/base/process.h"

#include "shm/base/mutex.h"

static struct mutex process_mutex = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static uint64_t generation;

uint64_t process_generation(void)
{
	return generation;
}

void process_lock(void)
{
	mutex_lock(&process_mutex);
}

void process_unlock(void)
{
	mutex_unlock(&process_mutex);
}

void process_before_fork(void)
{
	process_lock();
	fork_lock();
}

void process_after_fork(bool in_child)
{
	generation += in_child;
	fork_unlock();
	process_unlock();
}
