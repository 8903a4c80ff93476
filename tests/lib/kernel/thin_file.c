/* The file that thin_file.h declares. */
#include "tests/lib/kernel/thin_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool make_thin(void)
{
	if (!mount_thin_disk(PAGE))
		return false;
	expect_ok(mkdir("fs/db", 0755));
	make_written_thin_file(DATA, PAGES);
	return true;
}

bp_file *open_thin(unsigned flags)
{
	return make_thin() ? open_file(DATA, BP_RDWR | flags) : NULL;
}

void put_and_evict(void *flags)
{
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDWR | *(unsigned *)flags);

	change_pages(file, 0, PAGES - 1, CHANGED);
	if (*(unsigned *)flags & BP_DURABLE)
		expect_ok(bp_sync(file));
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES - 1);
}

bool lose_puts_of_the_dead(unsigned flags)
{
	if (!make_thin())
		return false;
	child_run(put_and_evict, &flags);
	lose_writes(DATA);
	forget_cached(DATA);
	return true;
}

void lose_pages(void)
{
	expect(bp_evict(test_pool, DATA, NULL) > 0);
	lose_writes(DATA);
	forget_cached(DATA);
}

int64_t by_get(bp_file *file)
{
	return try_page(file, 1, BP_READ);
}

int64_t copy_from(const char *path, int flags)
{
	int to = open("copy", flags | O_CLOEXEC, 0600);
	int64_t result = bp_backup(test_pool, path, to, NULL, NULL);

	expect_ok(close(to));
	return result;
}

int64_t by_copy(bp_file *file)
{
	(void)file;
	return copy_from(DATA, O_RDWR | O_CREAT);
}
