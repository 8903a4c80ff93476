/*
 * Random file calls on a small pool, each repeated on a plain file that serves as the model.
 * A failure names its seed: set BUFPOOL_TEST_SEED to repeat it, or to try other sequences.
 */
#include "tests/support/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES 4
#define HANDLES 6
#define MAX_PAGES 14
#define MAX_BYTES ((size_t)65536 * 4)

static const char *const pooled_names[NAMES] = {"a", "b", "c", "d"};
static const char *const model_names[NAMES] = {"a.model", "b.model", "c.model", "d.model"};

static struct handle {
	bp_file *file; /* NULL while closed. */
	int model_fd;
	bool writable;
} handles[HANDLES];

static const struct variant {
	uint32_t page_size;
	unsigned flags;
	uint64_t tier_pages;
} variants[] = {
	{4096, 0, 0},  {8192, 0, 0},   {65536, 0, 0},  {4096, BP_WRITE_THROUGH, 0},
	{4096, 0, 16}, {8192, 0, 256}, {65536, 0, 16}, {4096, BP_WRITE_THROUGH, 64},
};

static struct variant variant;
static bp_pool *pools[2];
static uint64_t random_state;
static uint8_t pooled[MAX_BYTES];
static uint8_t model[MAX_BYTES];

static uint64_t below(uint64_t limit)
{
	return random_below(&random_state, limit);
}

/* Returns a number of bytes. Half of the results fall on or beside a page boundary. */
static uint64_t some_bytes(uint64_t pages)
{
	if (below(2) == 0)
		return below(pages * variant.page_size);
	uint64_t near = (below(pages) * variant.page_size) + below(3);
	return near > 0 ? near - 1 : 0;
}

static int errno_of(int result)
{
	return result < 0 ? -errno : 0;
}

static struct stat model_status(const struct handle *handle)
{
	struct stat status;

	expect_ok(fstat(handle->model_fd, &status));
	return status;
}

static void do_open(struct handle *handle)
{
	static const struct {
		unsigned pooled;
		int model;
	} ways[] = {{BP_RDONLY, O_RDONLY},
		    {BP_RDWR, O_RDWR},
		    {BP_RDWR | BP_CREATE, O_RDWR | O_CREAT},
		    {BP_RDWR | BP_CREATE | BP_EXCL, O_RDWR | O_CREAT | O_EXCL}};
	uint64_t way = below(COUNT_OF(ways));
	uint64_t name = below(NAMES);
	bp_file *file = NULL;

	handle->model_fd = open(model_names[name], ways[way].model, 0644);
	int wanted = errno_of(handle->model_fd);
	unsigned flags = ways[way].pooled | variant.flags;
	expect_eq(bp_open(pools[below(2)], pooled_names[name], flags, &file), wanted);
	handle->file = wanted == 0 ? file : NULL;
	handle->writable = way != 0;
}

static void do_close(struct handle *handle)
{
	expect_ok(bp_close(handle->file));
	expect_ok(close(handle->model_fd));
	handle->file = NULL;
}

static void do_unlink(struct handle *handle)
{
	uint64_t name = below(NAMES);
	int wanted = errno_of(unlink(model_names[name]));

	(void)handle;
	expect_eq(bp_unlink(pools[below(2)], pooled_names[name]), wanted);
}

static void do_rename(struct handle *handle)
{
	uint64_t from = below(NAMES);
	uint64_t to = below(NAMES);
	int wanted = errno_of(rename(model_names[from], model_names[to]));

	(void)handle;
	expect_eq(bp_rename(pools[below(2)], pooled_names[from], pooled_names[to]), wanted);
}

static void do_pread(struct handle *handle)
{
	uint64_t offset = some_bytes(MAX_PAGES);
	size_t length = some_bytes(4);
	ssize_t wanted = pread(handle->model_fd, model, length, (off_t)offset);

	expect_eq(bp_pread(handle->file, pooled, length, offset), wanted);
	expect_ok(memcmp(pooled, model, wanted));
}

static void do_pwrite(struct handle *handle)
{
	uint64_t offset = some_bytes(MAX_PAGES);
	size_t length = some_bytes(3);

	fill_pattern(model, below(1000), length, 1 + below(255));
	expect_eq(bp_pwrite(handle->file, model, length, offset), length);
	expect_eq(pwrite(handle->model_fd, model, length, (off_t)offset), length);
}

static void do_truncate(struct handle *handle)
{
	uint64_t bytes = some_bytes(MAX_PAGES);

	expect_ok(bp_truncate(handle->file, bytes));
	expect_ok(ftruncate(handle->model_fd, (off_t)bytes));
}

/* Compares a held page with the model, perhaps changes it, and lets it go. */
static void use_page(struct handle *handle, bp_page *page, unsigned mode)
{
	size_t size = variant.page_size;
	off_t offset = (off_t)(page->number * size);

	memset(model, 0, size);
	ssize_t in_file = pread(handle->model_fd, model, size, offset);
	expect(in_file > 0);
	if (mode == BP_OVERWRITE)
		memset(model, 0, size);
	expect_ok(memcmp(page->data, model, size));
	for (uint64_t edits = mode == BP_READ ? 0 : below(4); edits > 0; edits--) {
		size_t start = below(size);
		size_t length = 1 + below(size - start);

		if (mode == BP_EDIT)
			expect_ok(bp_edit(page, start, length));
		fill_pattern(model + start, start, length, 1 + below(255));
		memcpy((uint8_t *)page->data + start, model + start, length);
		if (in_file < (ssize_t)(start + length))
			in_file = (ssize_t)(start + length);
	}
	if (below(4) == 0) {
		expect_ok(bp_undo(page));
		return;
	}
	expect_ok(bp_put(page));
	if (mode != BP_READ)
		expect_eq(pwrite(handle->model_fd, model, in_file, offset), in_file);
}

static void do_get(struct handle *handle)
{
	bool may_change = handle->writable && variant.flags != BP_WRITE_THROUGH;
	unsigned mode = may_change ? BP_READ + below(4) : BP_READ;
	bool pin_first = below(4) == 0;
	uint64_t number = below(MAX_PAGES);
	bp_page page;

	int result = bp_get(handle->file, number, pin_first ? BP_PIN : mode, &page);
	if ((off_t)(number * variant.page_size) >= model_status(handle).st_size) {
		expect_failed(result, ENXIO);
		return;
	}
	expect_ok(result);
	if (pin_first)
		expect_ok(bp_relock(&page, mode));
	use_page(handle, &page, mode);
}

static void do_append(struct handle *handle)
{
	uint64_t size = variant.page_size;
	uint64_t number = (model_status(handle).st_size + size - 1) / size;
	bp_page page;

	if (variant.flags == BP_WRITE_THROUGH)
		return;
	expect_ok(bp_append(handle->file, &page));
	expect_eq(page.number, number);
	expect_ok(ftruncate(handle->model_fd, (off_t)((number + 1) * size)));
	use_page(handle, &page, BP_WRITE);
}

static void compare_stored_files(void)
{
	for (int name = 0; name < NAMES; name++) {
		int64_t size = stored_size(model_names[name]);

		expect_eq(stored_size(pooled_names[name]), size);
		for (int64_t offset = 0; offset < size; offset += MAX_BYTES) {
			size_t left = size - offset;
			size_t length = left < MAX_BYTES ? left : MAX_BYTES;

			read_stored(pooled_names[name], pooled, offset, length);
			read_stored(model_names[name], model, offset, length);
			expect_ok(memcmp(pooled, model, length));
		}
	}
}

static void do_checkpoint(struct handle *handle)
{
	if (below(2) == 0)
		expect_ok(bp_sync(handle->file));
	expect_sound(test_pool);
	expect_ok(bp_checkpoint(pools[below(2)]));
	compare_stored_files();
}

static const struct action {
	void (*run)(struct handle *handle);
	unsigned weight; /* The weights add up to 1000. */
	bool writes;
} actions[] = {
	{do_pread, 250, false}, {do_pwrite, 250, true},	 {do_get, 320, false},
	{do_append, 40, true},	{do_truncate, 50, true}, {do_close, 60, false},
	{do_unlink, 10, false}, {do_rename, 16, false},	 {do_checkpoint, 4, false},
};

static void step(void)
{
	struct handle *handle = &handles[below(HANDLES)];
	const struct action *action = actions;

	for (uint64_t pick = below(1000); pick >= action->weight; action++)
		pick -= action->weight;
	if (handle->file == NULL)
		do_open(handle);
	else if (handle->writable || !action->writes)
		action->run(handle);

	for (handle = handles; handle < handles + HANDLES; handle++) {
		if (handle->file == NULL)
			continue;
		struct stat status = model_status(handle);
		expect_eq(bp_size(handle->file), status.st_size);
		expect_eq(bp_stale(handle->file), status.st_nlink == 0);
	}
}

START_TEST(files_behave_like_plain_ones)
{
	variant = variants[_i];
	random_state = test_seed() + ((uint64_t)_i << 32);
	replace_pool((struct bp_config){.page_size = variant.page_size,
					.size_bytes = 16ULL * variant.page_size,
					.compress_bytes = variant.tier_pages * variant.page_size,
					.max_files = 16});
	pools[0] = test_pool;
	pools[1] = attach_again();
	for (unsigned left = test_rounds(variant.page_size > 8192 ? 2000 : 6000); left > 0; left--)
		step();
	for (int i = 0; i < HANDLES; i++)
		if (handles[i].file != NULL)
			do_close(&handles[i]);
	compare_stored_files();
	expect(stat_of("evictions") > 0);
	expect_eq(stat_of("compress_hits") > 0, variant.tier_pages > 0);
	expect_ok(bp_detach(pools[1]));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, files_behave_like_plain_ones, variants);
}
