/* Random numbers, for names that must differ between processes. */
#include "shm/base/random.h"

#include "shm/base/layout.h"

#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

uint64_t random_word(void)
{
	uint64_t word;
	struct timespec now;

	if (getrandom(&word, sizeof(word), GRND_NONBLOCK) == sizeof(word))
		return word;
	/*
	 * getrandom() may be missing, or fail early in boot. The word has to be distinct, not
	 * secret.
	 */
	clock_gettime(CLOCK_REALTIME, &now);
	return ((uint64_t)now.tv_sec << 30 ^ (uint64_t)now.tv_nsec ^
		(uint64_t)syscall(SYS_gettid) << 42) *
	       UINT64_C(0x9e3779b97f4a7c15);
}
