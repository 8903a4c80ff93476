/* Tests the open flags BP_DIRECT, BP_WRITE_THROUGH and BP_CHECKSUM. */
#include "tests/support/support.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PAYLOAD (PAGE - 8)

START_TEST(direct_file_of_any_length)
{
	const size_t length = (40 * PAGE) + 123;

	make_file("data", PAGE + 7, ORIGINAL);
	if (!direct_works())
		return;
	use_pool_of(16);
	bp_file *file = open_file("data", BP_RDWR | BP_DIRECT);
	expect_eq(info_of("data").flags, BP_DIRECT);
	expect_read(file, 0, PAGE + 7, ORIGINAL);
	write_pattern(file, 3, length - 3, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(stored_size("data"), length);
	expect_read(file, 3, length - 3, CHANGED);
	expect_ok(bp_close(file));
	expect_stored("data", 0, 3, ORIGINAL);
	expect_stored("data", 3, length - 3, CHANGED);
}
END_TEST

START_TEST(write_through_is_never_dirty)
{
	make_file("data", 2 * PAGE, ORIGINAL);
	bp_file *file = open_file("data", BP_RDWR | BP_WRITE_THROUGH);
	expect_pages(file, 0, 2, ORIGINAL);
	write_pattern(file, 10, 3 * PAGE, CHANGED);
	expect_eq(stat_of("dirty"), 0);
	expect_eq(stored_size("data"), (3 * PAGE) + 10);
	expect_stored("data", 10, 3 * PAGE, CHANGED);
	expect_read(file, 0, 10, ORIGINAL);
	expect_read(file, 10, 3 * PAGE, CHANGED);
	expect_ok(bp_truncate(file, 20));
	expect_eq(stored_size("data"), 20);
	expect_ok(bp_truncate(file, PAGE));
	expect_read(file, 20, PAGE - 20, ZEROS);
	expect_eq(stat_of("dirty"), 0);
	expect_ok(bp_sync(file));
}
END_TEST

START_TEST(write_through_pages_cannot_be_changed_in_place)
{
	bp_page page;

	make_file("data", PAGE, ORIGINAL);
	bp_file *file = open_file("data", BP_RDWR | BP_WRITE_THROUGH);
	expect_error(bp_append(file, &page), EINVAL);
	for (unsigned mode = BP_WRITE; mode <= BP_OVERWRITE; mode++) {
		expect_error(bp_get(file, 0, mode, &page), EINVAL);
		expect_ok(bp_get(file, 0, BP_READ, &page));
		expect_error(bp_relock(&page, mode), EINVAL);
		expect_ok(bp_put(&page));
	}
	expect_eq(bp_size(file), PAGE);
}
END_TEST

static const unsigned shared_flags[] = {BP_WRITE_THROUGH, BP_CHECKSUM};

START_TEST(all_who_have_a_file_open_agree_on_its_flags)
{
	bp_file *file = open_pages("data", 0);
	bp_file *second = NULL;

	expect_error(bp_open(test_pool, "data", BP_RDWR | shared_flags[_i], &second), EINVAL);
	expect_ok(bp_close(file));
	(void)open_file("data", BP_RDWR | shared_flags[_i]);
	expect_eq(info_of("data").flags, shared_flags[_i]);
	expect_error(bp_open(test_pool, "data", BP_RDWR, &second), EINVAL);
}
END_TEST

/* Makes a file of four pages, of which the last was never written. */
static void make_checksummed(void)
{
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_CHECKSUM);

	expect_ok(bp_truncate(file, 4 * PAGE));
	change_pages(file, 0, 3, ORIGINAL);
	expect_ok(bp_close(file));
	use_pool_of(BUFFERS);
}

START_TEST(checksum_has_the_stated_format)
{
	make_checksummed();
	for (uint64_t number = 0; number < 3; number++) {
		uint64_t words[PAGE / 8];

		read_stored("data", words, number * PAGE, PAGE);
		expect_pattern(words, number * PAGE, PAYLOAD, ORIGINAL);
		expect_eq(le64toh(words[PAYLOAD / 8]),
			  XXH3_64bits_withSeed(words, PAYLOAD, number));
	}
	bp_file *file = open_file("data", BP_RDONLY | BP_CHECKSUM);
	expect_read(file, 2 * PAGE, PAYLOAD, ORIGINAL);
	expect_pages(file, 3, 1, ZEROS);
}
END_TEST

static const size_t flipped_bytes[] = {0, PAYLOAD - 1, PAYLOAD, PAGE - 1};

static void flip_bit(uint64_t offset)
{
	uint8_t byte = 0;

	read_stored("data", &byte, offset, 1);
	byte ^= 0x10;
	write_stored("data", &byte, offset, 1);
}

START_TEST(bad_page_is_refused_until_overwritten)
{
	bp_page page;
	char byte = 0;

	make_checksummed();
	flip_bit(PAGE + flipped_bytes[_i]);
	bp_file *file = open_file("data", BP_RDWR | BP_CHECKSUM);
	for (unsigned mode = BP_READ; mode <= BP_EDIT; mode++) {
		expect_error(bp_get(file, 1, mode, &page), EBADMSG);
		expect_message("data");
	}
	expect_error(bp_pread(file, &byte, 1, PAGE), EBADMSG);
	expect_read(file, 0, PAYLOAD, ORIGINAL);

	expect_ok(bp_get(file, 1, BP_OVERWRITE, &page));
	expect_ok(bp_undo(&page));
	expect_error(bp_get(file, 1, BP_READ, &page), EBADMSG);
	expect_ok(bp_get(file, 1, BP_OVERWRITE, &page));
	fill_page(&page, CHANGED);
	expect_ok(bp_put(&page));
	evict_everything();
	expect_read(file, PAGE, PAYLOAD, CHANGED);
}
END_TEST

START_TEST(pages_cached_without_checksums_are_not_trusted)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_pages(file, 0, 1, ORIGINAL);
	expect_ok(bp_close(file));
	file = open_file("data", BP_RDONLY | BP_CHECKSUM);
	expect_error(bp_get(file, 0, BP_READ, &page), EBADMSG);
}
END_TEST

START_TEST(verify_finds_misplaced_and_damaged_pages)
{
	char data[PAGE];
	unsigned bad = 0;

	make_checksummed();
	expect_eq(bp_verify(NULL, "data", PAGE, NULL, NULL), 0);
	read_stored("data", data, 0, PAGE);
	write_stored("data", data, PAGE, PAGE);
	flip_bit((3 * PAGE) + 5);
	expect_eq(bp_verify(NULL, "data", PAGE, note_bad_page, &bad), 2);
	expect_eq(bad, 0xa);
	(void)open_file("data", BP_RDWR | BP_CHECKSUM);
	expect_error(bp_verify(NULL, "data", PAGE, NULL, NULL), EBUSY);
	expect_eq(bp_verify(test_pool, "data", 0, NULL, NULL), 2);
	expect_error(bp_verify(NULL, "missing", PAGE, NULL, NULL), ENOENT);
	expect_error(bp_verify(NULL, "data", 1000, NULL, NULL), EINVAL);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, direct_file_of_any_length);
	tcase_add_test(tests, write_through_is_never_dirty);
	tcase_add_test(tests, write_through_pages_cannot_be_changed_in_place);
	add_table_test(tests, all_who_have_a_file_open_agree_on_its_flags, shared_flags);
	tcase_add_test(tests, checksum_has_the_stated_format);
	add_table_test(tests, bad_page_is_refused_until_overwritten, flipped_bytes);
	tcase_add_test(tests, pages_cached_without_checksums_are_not_trusted);
	tcase_add_test(tests, verify_finds_misplaced_and_damaged_pages);
}
