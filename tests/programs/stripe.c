/* stripe FROM TO WORKERS BYTES: copies every WORKERS-th stripe, from number $BUFPOOL_WORKER on. */
#include <bufpool.h>
#include <stdio.h>
#include <stdlib.h>

static int copy(bp_file *from, bp_file *to, uint64_t offset, uint64_t step, size_t length)
{
	char *stripe = malloc(length);
	ssize_t count;

	if (!stripe)
		abort();
	while ((count = bp_pread(from, stripe, length, offset)) > 0) {
		if (bp_pwrite(to, stripe, count, offset) != count)
			break;
		offset += step;
	}
	free(stripe);
	return count == 0 ? 0 : -1;
}

int main(int argc, char **argv)
{
	const char *worker = getenv("BUFPOOL_WORKER");
	bp_pool *pool;
	bp_file *from, *to;

	if (argc != 5 || !worker)
		return 2;

	uint64_t workers = strtoull(argv[3], NULL, 10);
	size_t length = strtoull(argv[4], NULL, 10);
	uint64_t first = strtoull(worker, NULL, 10) * length;

	if (bp_attach(NULL, &pool) < 0 || bp_open(pool, argv[1], BP_RDONLY, &from) < 0 ||
	    bp_open(pool, argv[2], BP_RDWR | BP_CREATE, &to) < 0 ||
	    copy(from, to, first, workers * length, length) < 0 || bp_detach(pool) < 0) {
		fprintf(stderr, "stripe: %s\n", bp_errmsg());
		return 1;
	}
	return 0;
}
