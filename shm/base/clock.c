/* The clocks that the library reads. */
#include "shm/base/clock.h"

#include "shm/base/fd.h"
#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t offset_ns;

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - PEEK(offset_ns);
}

uint64_t realtime_ns(void)
{
	return clock_ns(CLOCK_REALTIME);
}

uint32_t coarse_ms(void)
{
	return (uint32_t)((clock_ns(CLOCK_MONOTONIC_COARSE) - PEEK(offset_ns)) / MILLISECOND_NS);
}

/* After unshare(), the offsets in /proc are those of the children to come. */
static bool offsets_are_own(void)
{
	struct stat own;
	struct stat children;

	return stat("/proc/self/ns/time", &own) < 0 ||
	       stat("/proc/self/ns/time_for_children", &children) < 0 ||
	       own.st_ino == children.st_ino;
}

void clock_find_offset(void)
{
	static const char key[] = "monotonic";
	char text[128] = "";
	int fd = fd_open(AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY, 0);

	if (fd < 0)
		return;
	if (read(fd, text, sizeof(text) - 1) > 0 && strncmp(text, key, strlen(key)) == 0) {
		char *rest;
		uint64_t seconds = (uint64_t)strtoll(text + strlen(key), &rest, 10);
		uint64_t offset = seconds * SECOND_NS + strtoull(rest, NULL, 10);

		if (offset != PEEK(offset_ns) && offsets_are_own())
			POKE(offset_ns, offset);
	}
	close(fd);
}
