/* Tests that BP_CHECKSUM files have the documented format and reveal damage. */
#include "tests/support/fault.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The test takes only XXH3's constants from this header. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#define PAGES 4
#define PAYLOAD (PAGE - 8)

static uint64_t word_at(const void *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)bytes + offset, sizeof(word));
	return le64toh(word);
}

static uint64_t folded_product(uint64_t a, uint64_t b)
{
	uint64_t low = (a & UINT32_MAX) * (b & UINT32_MAX);
	uint64_t left = ((a >> 32) * (b & UINT32_MAX)) + (low >> 32);
	uint64_t right = ((a & UINT32_MAX) * (b >> 32)) + (left & UINT32_MAX);

	return (a * b) ^ (((a >> 32) * (b >> 32)) + (left >> 32) + (right >> 32));
}

static void add_stripe(uint64_t lanes[8], const char *stripe, const char *key)
{
	for (size_t i = 0; i < 8; i++) {
		uint64_t keyed = word_at(stripe, 8 * i) ^ word_at(key, 8 * i);

		lanes[i ^ 1] += word_at(stripe, 8 * i);
		lanes[i] += (keyed & UINT32_MAX) * (keyed >> 32);
	}
}

/* Computes XXH3-64 of more than 240 bytes, without the code that the library uses. */
static uint64_t long_xxh3(const char *data, size_t length, uint64_t seed)
{
	uint64_t lanes[8] = {XXH_PRIME32_3, XXH_PRIME64_1, XXH_PRIME64_2, XXH_PRIME64_3,
			     XXH_PRIME64_4, XXH_PRIME32_2, XXH_PRIME64_5, XXH_PRIME32_1};
	uint64_t words[24];
	const char *secret = (const char *)words;
	uint64_t sum = length * XXH_PRIME64_1;

	for (size_t i = 0; i < 24; i++)
		words[i] = htole64(word_at(XXH3_kSecret, 8 * i) + (i % 2 ? -seed : seed));
	for (size_t stripe = 0; stripe < (length - 1) / 64; stripe++) {
		add_stripe(lanes, data + (64 * stripe), secret + (8 * (stripe % 16)));
		for (size_t i = 0; i < 8 && stripe % 16 == 15; i++)
			lanes[i] = (lanes[i] ^ (lanes[i] >> 47) ^ word_at(secret, 128 + (8 * i))) *
				   XXH_PRIME32_1;
	}
	add_stripe(lanes, data + length - 64, secret + 121);
	for (size_t i = 0; i < 8; i += 2)
		sum += folded_product(lanes[i] ^ word_at(secret, 11 + (8 * i)),
				      lanes[i + 1] ^ word_at(secret, 19 + (8 * i)));
	sum = (sum ^ (sum >> 37)) * 0x165667919e3779f9U;
	return sum ^ (sum >> 32);
}

/* The pool reads a page that another program made, and stores what that program would. */
START_TEST(format_agrees_with_an_independent_xxh3)
{
	static char data[65536];
	const size_t size = PAGE << _i;
	const uint64_t numbers[] = {0, 1, 70000};

	replace_pool((struct bp_config){.page_size = size});
	for (int i = 0; i < COUNT_OF(numbers); i++) {
		uint64_t offset = numbers[i] * size;

		fill_pattern(data, offset, size, ORIGINAL);
		uint64_t sum = htole64(long_xxh3(data, size - 8, numbers[i]));
		memcpy(data + size - 8, &sum, sizeof(sum));
		write_stored("data", data, offset, size);

		bp_file *file = open_file("data", BP_RDWR | BP_CHECKSUM);
		expect_read(file, offset, size - 8, ORIGINAL);
		change_pages(file, numbers[i], 1, CHANGED);
		expect_ok(bp_close(file));
		read_stored("data", data, offset, size);
		expect_pattern(data, offset, size - 8, CHANGED);
		expect_eq(word_at(data, size - 8), long_xxh3(data, size - 8, numbers[i]));
	}
}
END_TEST

static bp_file *open_checksummed(unsigned version)
{
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_CHECKSUM);

	expect_ok(bp_truncate(file, PAGES * PAGE));
	change_pages(file, 0, PAGES, version);
	return file;
}

static void expect_bad_pages(bp_pool *pool, unsigned wanted)
{
	unsigned mask = 0;

	expect_eq(bp_verify(pool, "data", PAGE, note_bad_page, &mask), __builtin_popcount(wanted));
	expect_eq(mask, wanted);
}

/* A part of page 2 has a bit flipped, or is left from its last version. */
static const struct {
	size_t offset;
	size_t torn_bytes;
} damages[] = {{0, 0}, {PAYLOAD - 1, 0}, {PAGE - 1, 0}, {0, 512}, {PAGE / 2, PAGE / 2}};

START_TEST(bit_flips_or_page_is_torn)
{
	uint64_t offset = (2 * PAGE) + damages[_i].offset;
	size_t length = damages[_i].torn_bytes;
	char part[PAGE];
	bp_page page;

	expect_ok(bp_close(open_checksummed(ORIGINAL)));
	read_stored("data", part, offset, length);
	expect_ok(bp_close(open_checksummed(CHANGED)));
	if (length == 0) {
		read_stored("data", part, offset, ++length);
		part[0] ^= 0x10;
	}
	write_stored("data", part, offset, length);
	expect_bad_pages(NULL, 1U << 2);

	bp_file *file = open_file("data", BP_RDWR | BP_CHECKSUM);
	expect_bad_pages(test_pool, 1U << 2);
	for (uint64_t number = 0; number < PAGES; number++)
		if (number != 2)
			expect_read(file, number * PAGE, PAYLOAD, CHANGED);
	expect_error(bp_get(file, 2, BP_READ, &page), EBADMSG);
	expect_message("page 2 of");
	expect_message("/data");
	expect_ok(bp_get(file, 2, BP_OVERWRITE, &page));
	expect_ok(bp_undo(&page));
	expect_error(bp_get(file, 2, BP_WRITE, &page), EBADMSG);

	expect_ok(bp_get(file, 2, BP_OVERWRITE, &page));
	fill_page(&page, ORIGINAL);
	expect_ok(bp_put(&page));
	expect_ok(bp_close(file));
	expect_bad_pages(NULL, 0);
	expect_stored("data", 2 * PAGE, PAYLOAD, ORIGINAL);
}
END_TEST

static void find_nothing_bad(void *unused)
{
	(void)unused;
	expect_bad_pages(test_pool, 0);
}

START_TEST(verify_waits_out_a_write_in_flight)
{
	bp_file *file = open_checksummed(ORIGINAL);

	faults()->longest_write = 256;
	faults()->pause_in_write = true;
	struct child writer = child_start_paused(sync_file, file);
	struct child verifier = child_start(find_nothing_bad, NULL);

	await_blocked(verifier.pid, 1);
	child_finish(&writer);
	child_join(&verifier);
}
END_TEST

static void rewrite_for_ever(void *file)
{
	for (unsigned round = 0;; round++) {
		change_pages(file, 0, PAGES - 1, 1 + (round % 200));
		expect_ok(bp_sync(file));
	}
}

/* Writes go in small pieces, so that a stored page is often torn for a moment. */
START_TEST(verify_raises_no_false_alarm_under_a_writer)
{
	bp_file *file = open_checksummed(ORIGINAL);

	expect_ok(bp_sync(file));
	write_stored("data", "damage", (PAGES - 1) * PAGE, 6);
	faults()->longest_write = 256;
	struct child writer = child_start(rewrite_for_ever, file);

	for (unsigned i = 0; i < test_rounds(200) || faults()->fsyncs < test_rounds(200); i++)
		expect_bad_pages(test_pool, 1U << (PAGES - 1));
	child_kill(&writer);
	expect_ok(bp_sync(file));
	expect_bad_pages(test_pool, 1U << (PAGES - 1));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, format_agrees_with_an_independent_xxh3, 0, 5);
	add_table_test(tests, bit_flips_or_page_is_torn, damages);
	tcase_add_test(tests, verify_waits_out_a_write_in_flight);
	tcase_add_test(tests, verify_raises_no_false_alarm_under_a_writer);
}
