/* A program or plugin that writes to "data" from a constructor, and never closes it. */
#include <bufpool.h>
#include <stdio.h>
#include <stdlib.h>

static bp_file *file;

int guest_write(void);

__attribute__((constructor(101))) static void start(void)
{
	bp_pool *pool;

	if (bp_attach(NULL, &pool) < 0 || bp_open(pool, "data", BP_RDWR | BP_CREATE, &file) < 0 ||
	    bp_pwrite(file, "first ", 6, 0) != 6) {
		(void)fprintf(stderr, "%s\n", bp_errmsg());
		exit(EXIT_FAILURE);
	}
}

__attribute__((destructor)) static void stop(void)
{
	if (bp_pwrite(file, "last", 4, 13) != 4)
		abort();
}

/* The failed call leaves the thread a message to free at its exit. */
int guest_write(void)
{
	return bp_pwrite(file, "middle ", 7, 6) != 7 || bp_close(NULL) == 0;
}

int main(void)
{
	return guest_write();
}
