/* Adds 1 to the number in counter.dat. Any number of copies may run at once. */
#include <bufpool.h>
#include <stdio.h>

int main(void)
{
	bp_pool *pool;
	bp_file *file;
	bp_page page;

	if (bp_attach(NULL, &pool) < 0 ||
	    bp_open(pool, "counter.dat", BP_RDWR | BP_CREATE, &file) < 0 ||
	    bp_truncate(file, sizeof(uint64_t)) < 0 || /* A new file has no page 0. */
	    bp_get(file, 0, BP_WRITE, &page) < 0)
		goto fail;
	++*(uint64_t *)page.data; /* Undone, if we die before the put. */
	bp_put(&page);
	if (bp_sync(file) < 0 || bp_detach(pool) < 0)
		goto fail;
	return 0;
fail:
	fprintf(stderr, "counter: %s\n", bp_errmsg());
	return 1;
}
