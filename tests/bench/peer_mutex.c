/* Shared memory under one process-shared mutex, as the control for a page that all change. */
#include "peer.h"

#include <pthread.h>
#include <sys/mman.h>

static struct {
	pthread_mutex_t mutex;
	_Alignas(4096) uint64_t words[PAGE_WORDS];
} * shared;

static void set_up(const struct workload *workload)
{
	pthread_mutexattr_t attributes;

	if (workload->pages != 1)
		die("the mutex guards only one page");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED || pthread_mutexattr_init(&attributes) != 0 ||
	    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) != 0 ||
	    pthread_mutex_init(&shared->mutex, &attributes) != 0)
		die("cannot make a shared mutex");
	for (uint32_t word = 0; word < PAGE_WORDS; word++)
		shared->words[word] = word_index(0, word);
}

static void tear_down(void)
{
	munmap(shared, sizeof(*shared));
}

static uint64_t read_word(uint32_t page, uint32_t word)
{
	pthread_mutex_lock(&shared->mutex);

	uint64_t value = shared->words[word_index(page, word)];

	pthread_mutex_unlock(&shared->mutex);
	return value;
}

static void write_word(uint32_t page, uint32_t word, uint64_t value)
{
	pthread_mutex_lock(&shared->mutex);
	shared->words[word_index(page, word)] = value;
	pthread_mutex_unlock(&shared->mutex);
}

static void work(const struct workload *workload, struct control *control, uint32_t worker)
{
	workload_run(workload, &(struct operations){read_word, write_word, wrong_word}, control,
		     worker);
}

const struct peer peer_mutex = {"mutex", set_up, tear_down, work, false};
