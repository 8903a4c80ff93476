/*
 * Compares a file of any length with a plain array, through random changes, closes, kills and
 * outside writes. Workers take turns, and the array is in memory that they share.
 */
#include "tests/support/support.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "data"
#define MOST_BYTES (40 * PAGE)
#define LONGEST_WRITE (3 * PAGE)

static struct model {
	uint64_t random;
	size_t size;
	char bytes[MOST_BYTES]; /* These are zeros from `size` on. */
} * model;

static size_t below(size_t limit)
{
	return random_below(&model->random, limit);
}

/* Returns an offset below `limit`, most often one near the end of the file. */
static size_t some_offset(size_t limit)
{
	size_t near = model->size + below(2 * PAGE);

	return below(3) && near >= PAGE && near - PAGE < limit ? near - PAGE : below(limit);
}

/* Writes random bytes into the array, and returns where they are. */
static const char *model_write(size_t offset, size_t length)
{
	fill_pattern(model->bytes + offset, offset, length, 1 + (unsigned)below(200));
	if (model->size < offset + length)
		model->size = offset + length;
	return model->bytes + offset;
}

static void model_resize(size_t size)
{
	memset(model->bytes + size, 0, MOST_BYTES - size);
	model->size = size;
}

static void expect_stored_model(void)
{
	static char bytes[MOST_BYTES];

	expect_eq(stored_size(PATH), model->size);
	read_stored(PATH, bytes, 0, model->size);
	expect(memcmp(bytes, model->bytes, model->size) == 0);
}

static void read_all(bp_file *file)
{
	static char bytes[MOST_BYTES];

	expect_eq(bp_pread(file, bytes, MOST_BYTES, 0), model->size);
	expect(memcmp(bytes, model->bytes, model->size) == 0);
}

static void put_or_undo(bp_file *file)
{
	unsigned mode = below(2) ? BP_WRITE : BP_EDIT;
	size_t start = below(PAGE);
	size_t length = 1 + below(PAGE - start);
	bp_page page;

	if (model->size == 0)
		return;
	size_t base = some_offset(model->size) / PAGE * PAGE;

	expect_ok(bp_get(file, base / PAGE, mode, &page));
	expect(memcmp(page.data, model->bytes + base, PAGE) == 0);
	if (mode == BP_EDIT)
		expect_ok(bp_edit(&page, start, length));
	if (below(4) == 0) {
		memset((char *)page.data + start, 'u', length);
		expect_ok(bp_undo(&page));
		return;
	}
	memcpy((char *)page.data + start, model_write(base + start, length), length);
	expect_ok(bp_put(&page));
}

static void write_range(bp_file *file)
{
	size_t offset = some_offset(MOST_BYTES - LONGEST_WRITE);
	size_t length = 1 + below(LONGEST_WRITE);

	expect_eq(bp_pwrite(file, model_write(offset, length), length, offset), length);
}

static void append(bp_file *file)
{
	size_t base = (model->size + PAGE - 1) / PAGE * PAGE;
	size_t length = below(PAGE);
	bp_page page;

	if (base == MOST_BYTES)
		return;
	expect_ok(bp_append(file, &page));
	expect_eq(page.number, base / PAGE);
	model_resize(base + PAGE);
	memcpy(page.data, model_write(base, length), length);
	expect_ok(bp_put(&page));
}

static void set_length(bp_file *file)
{
	model_resize(some_offset(MOST_BYTES));
	expect_ok(bp_truncate(file, model->size));
}

static void extend(bp_file *file)
{
	size_t size = some_offset(MOST_BYTES);

	expect_ok(bp_extend(file, size));
	if (size > model->size)
		model_resize(size);
}

static void sync_all(bp_file *file)
{
	expect_ok(bp_sync(file));
	expect_stored_model();
}

static bp_file *work(void)
{
	static void (*const steps[])(bp_file *) = {
		put_or_undo, put_or_undo, put_or_undo, write_range, write_range, write_range,
		append,	     set_length,  set_length,  extend,	    read_all,	 sync_all,
	};

	test_pool = attach_again();

	bp_file *file = open_file(PATH, BP_RDWR);

	expect_eq(bp_size(file), model->size);
	for (size_t left = below(12); left; left--) {
		steps[below(COUNT_OF(steps))](file);
		expect_eq(bp_size(file), model->size);
	}
	return file;
}

static void work_and_close(void *unused)
{
	(void)unused;
	expect_ok(bp_close(work()));
}

/* The change to the last page is never put, so it must neither show nor lengthen the file. */
static void work_until_killed(void *unused)
{
	bp_file *file = work();
	bp_page page;

	(void)unused;
	if (model->size && below(2)) {
		expect_ok(bp_get(file, (model->size - 1) / PAGE, BP_WRITE, &page));
		memset(page.data, 'k', PAGE);
	}
	child_pause();
}

/* Anybody may change a file that was closed. */
static void after_close(void)
{
	size_t offset = some_offset(MOST_BYTES - LONGEST_WRITE);
	size_t length = 1 + below(LONGEST_WRITE);
	size_t choice = below(4);

	expect_stored_model();
	if (choice == 0) {
		write_stored(PATH, model_write(offset, length), offset, length);
	} else if (choice == 1) {
		model_resize(offset);
		expect_ok(truncate(PATH, (off_t)offset));
	}
}

static void after_kill(void)
{
	size_t choice = below(5);

	if (choice == 0) {
		expect_ok(chmod(PATH, below(2) ? 0600 : 0644));
	} else if (choice == 1) {
		touch_file(PATH);
		expect(bp_keep(test_pool, PATH) >= 0);
	} else if (choice == 2) {
		expect_ok(bp_checkpoint(test_pool));
		after_close();
	}
}

/* The first pool is smaller than the file, so that evictions lengthen the file too. */
static const uint64_t pool_buffers[] = {16, BUFFERS};

START_TEST(a_file_behaves_like_an_array)
{
	use_pool_of(pool_buffers[_i]);
	model = shared_memory(sizeof(*model));
	model->random = test_seed() + (uint64_t)_i;
	make_file(PATH, 0, ZEROS);
	for (unsigned round = test_rounds(200); round; round--) {
		if (below(3) == 0) {
			child_run(work_and_close, NULL);
			after_close();
		} else {
			struct child worker = child_start_paused(work_until_killed, NULL);

			child_kill(&worker);
			after_kill();
		}
	}
	read_all(open_file(PATH, BP_RDONLY));
	expect_eq(stat_of("pages_discarded"), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, a_file_behaves_like_an_array, pool_buffers);
}
