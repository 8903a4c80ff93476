/* Adds 1 to the number in counter.dat. Any number may run at once. */
#include <bufpool.h>
#include <err.h>

int main(void)
{
	bp_pool *pool;
	bp_file *file;
	bp_page page;

	if (bp_attach(NULL, &pool) || /* The pool is $BUFPOOL_NAME. */
	    bp_open(pool, "counter.dat", BP_RDWR | BP_CREATE | BP_DURABLE, &file) ||
	    bp_extend(file, 8) || /* A new file has no page 0. */
	    bp_get(file, 0, BP_WRITE, &page))
		errx(1, "%s", bp_errmsg());
	++*(uint64_t *)page.data; /* Undone, if we die before the put. */
	if (bp_put(&page) || bp_sync(file) || bp_detach(pool))
		errx(1, "%s", bp_errmsg());
}
