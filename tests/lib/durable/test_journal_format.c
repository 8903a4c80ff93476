/*
 * Tests and fuzzes the reader of journals.
 *
 * The journals here are built from the numbers in bufpool-formats(5), not by the library's encoder.
 */
#include "tests/lib/durable/folder.h"

#include "lib/base/checksum.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SALT UINT64_C(0x0123456789abcdef)
#define SECTOR 512
#define HEAD 56
#define FRAMES 4
#define OLD_BYTES 100
#define MOST_GROWTH_KIB (64 << 10)

enum {
	WRITE = 1,
	ZERO,
	GROW,
	CUT,
	MEMBER,
	DROP,
	MOVE,
	OUTCOME,
	TIME
};

/* Two frames of epoch 2, and two of epoch 3. */
static const size_t frame_at[FRAMES] = {4096, 4096 + SECTOR, 69632, 69632 + SECTOR};
static unsigned char image[69632 + 2 * SECTOR];
static size_t body_bytes[FRAMES];

static void put(size_t at, uint64_t value, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		image[at + i] = (unsigned char)(value >> 8 * i);
}

static uint64_t get(size_t at)
{
	uint64_t value = 0;

	for (size_t i = 0; i < 8; i++)
		value |= (uint64_t)image[at + i] << 8 * i;
	return value;
}

static void add_op(int frame, unsigned type, uint32_t id, uint64_t offset, const char *bytes,
		   size_t length)
{
	size_t at = frame_at[frame] + HEAD + body_bytes[frame];

	put(at, type, 1);
	put(at + 1, length, 3);
	put(at + 4, id, 4);
	put(at + 8, offset, 8);
	if (bytes)
		memcpy(image + at + 16, bytes, length);
	body_bytes[frame] += 16 + (bytes ? length : 0);
}

static void add_member(int frame, uint32_t id, const char *name)
{
	char bytes[64] = "";

	add_op(frame, MEMBER, id, OLD_BYTES, bytes,
	       24 + (size_t)snprintf(bytes + 24, sizeof(bytes) - 24, "%s", name));
}

/* Makes every checksum right for what the image holds now. */
static void seal(void)
{
	put(72, checksum_bytes(image, 72, 0), 8);
	for (int i = 0; i < FRAMES; i++) {
		size_t at = frame_at[i];

		if (get(at + 32) <= sizeof(image) - at - HEAD)
			put(at + 40, checksum_bytes(image + at + HEAD, get(at + 32), get(at)), 8);
		put(at + 48, checksum_bytes(image + at, 48, 0), 8);
	}
}

static const char magic[16] = "bufpool journal\n";

static void finish_image(void)
{
	uint64_t position = 1000;

	memcpy(image, magic, sizeof(magic));
	put(16, 1, 8);
	put(24, SALT, 8);
	put(32, 2, 8);
	put(40, position, 8);
	for (int i = 0; i < FRAMES; i++) {
		put(frame_at[i], SALT, 8);
		put(frame_at[i] + 8, i < 2 ? 2 : 3, 8);
		put(frame_at[i] + 16, position, 8);
		put(frame_at[i] + 24, position, 8);
		put(frame_at[i] + 32, body_bytes[i], 8);
		position += body_bytes[i];
	}
	seal();
}

static void clear_image(void)
{
	memset(image, 0, sizeof(image));
	memset(body_bytes, 0, sizeof(body_bytes));
}

/* The journal has every kind of op. Its identity is no file's, so it counts as a copy. */
static void build_image(void)
{
	clear_image();
	add_member(0, 1, "a");
	add_member(0, 2, "old");
	add_member(0, 3, "c");
	add_op(0, TIME, 1, 0, "\1\0\0\0\0\0\0", 8);
	add_op(0, WRITE, 1, 0, "first", 5);
	add_op(1, WRITE, 3, 0, "dropped", 7);
	add_op(1, DROP, 3, 0, NULL, 0);
	add_op(1, MOVE, 0, 0, "old\0b", 5);
	add_op(2, OUTCOME, 0, 1, NULL, 0);
	add_op(2, CUT, 2, 2, NULL, 0);
	add_op(2, WRITE, 2, 0, "bb", 2);
	add_op(2, GROW, 2, 4, NULL, 0);
	add_op(3, ZERO, 1, 1, NULL, 2);
	finish_image();
}

static const char *const paths[] = {"db/a", "db/b", "db/c"};

static void lay_out(size_t journal_bytes)
{
	(void)mkdir("db", 0755);
	for (int i = 0; i < COUNT_OF(paths); i++)
		make_file(paths[i], OLD_BYTES, ORIGINAL);
	(void)unlink(JOURNAL);
	write_stored(JOURNAL, image, 0, journal_bytes);
}

static void expect_untouched(void)
{
	for (int i = 0; i < COUNT_OF(paths); i++) {
		expect_eq(stored_size(paths[i]), OLD_BYTES);
		expect_stored(paths[i], 0, OLD_BYTES, ORIGINAL);
	}
}

static bool begins_with(const char *path, const char *wanted, size_t length)
{
	char found[8];

	read_stored(path, found, 0, length);
	return memcmp(found, wanted, length) == 0;
}

static void expect_replayed(bool last_frame)
{
	expect(begins_with("db/a", last_frame ? "f\0\0st" : "first", 5));
	expect_stored("db/a", 5, OLD_BYTES - 5, ORIGINAL);
	expect_eq(stored_size("db/b"), 4);
	expect(begins_with("db/b", "bb\0\0", 4));
	expect_stored("db/c", 0, OLD_BYTES, ORIGINAL);
	expect_eq(stored_size(JOURNAL), -ENOENT);
}

static void expect_refused(int error, const char *part)
{
	bp_file *file;

	expect_error(bp_open(test_pool, "db/a", BP_RDONLY, &file), error);
	expect_message(part);
	expect_message(JOURNAL);
	expect_untouched();
}

START_TEST(journal_as_the_manual_gives_it_is_replayed)
{
	build_image();
	lay_out(sizeof(image));
	expect_eq(bp_recover("db", 0), 2);
	expect_replayed(true);
}
END_TEST

START_TEST(replay_that_died_after_a_cut_before_the_declaration_starts_again)
{
	clear_image();
	add_op(0, CUT, 1, 2, NULL, 0);
	add_op(0, CUT, 2, 2, NULL, 0);
	add_op(1, GROW, 1, OLD_BYTES, NULL, 0);
	add_member(2, 1, "a");
	add_op(3, WRITE, 1, 0, "first", 5);
	finish_image();
	lay_out(sizeof(image));
	expect_ok(truncate("db/a", 1));
	expect_error(bp_recover("db", 0), ESTALE);
	expect_ok(truncate("db/a", 2));
	expect_eq(bp_recover("db", 0), 1);
	expect_eq(stored_size("db/a"), OLD_BYTES);
	expect(begins_with("db/a", "first\0", 6));
}
END_TEST

START_TEST(later_version_is_refused_even_with_force)
{
	build_image();
	put(16, 2, 8);
	lay_out(sizeof(image));
	expect_refused(EPROTO, "version");
	expect_error(bp_recover("db", BP_FORCE), EPROTO);
}
END_TEST

START_TEST(foreign_file_is_refused_and_set_aside_by_force)
{
	fill_pattern(image, 0, sizeof(image), CHANGED);
	lay_out(sizeof(image));
	expect_refused(EBADMSG, "is not a journal");
	expect_eq(bp_recover("db", BP_FORCE), 0);
	expect_stored(JOURNAL ".damaged", 0, sizeof(image), CHANGED);
	expect_untouched();
}
END_TEST

START_TEST(fifo_is_refused_without_a_wait)
{
	lay_out(0);
	expect_ok(unlink(JOURNAL));
	expect_ok(mkfifo(JOURNAL, 0600));
	expect_refused(EBADMSG, "not a plain file");
}
END_TEST

START_TEST(force_replays_up_to_the_damage)
{
	build_image();
	image[frame_at[2] + HEAD] ^= 1;
	lay_out(sizeof(image));
	expect_refused(EBADMSG, "had been synced");
	expect_eq(bp_recover("db", BP_FORCE), 2);
	expect(begins_with("db/a", "first", 5));
	expect_stored("db/b", 0, OLD_BYTES, ORIGINAL);
}
END_TEST

static const char *const bad_names[] = {"../a", "/a", "..", ".", "", "bufpool.journal"};

START_TEST(name_must_be_a_file_of_the_folder)
{
	build_image();
	add_member(3, 4, bad_names[_i]);
	finish_image();
	lay_out(sizeof(image));
	expect_refused(EBADMSG, "makes no sense");
}
END_TEST

START_TEST(huge_sparse_journal_is_read_at_once)
{
	build_image();
	lay_out(sizeof(image));
	expect_ok(truncate(JOURNAL, (off_t)1 << 40));
	expect_eq(bp_recover("db", 0), 2);
	expect_replayed(true);
}
END_TEST

/* Returns a place in the header or in a frame, and sets `part` to FRAMES or to that frame. */
static size_t some_place(uint64_t *random, int *part)
{
	*part = (int)random_below(random, FRAMES + 1);
	return *part == FRAMES ? random_below(random, 80)
			       : frame_at[*part] + random_below(random, HEAD + body_bytes[*part]);
}

/* Only damage in the last frame looks like a power cut. */
START_TEST(any_flipped_bit_is_noticed)
{
	uint64_t random = test_seed();

	for (unsigned round = 0; round < test_rounds(200); round++) {
		int part;

		build_image();
		image[some_place(&random, &part)] ^= (unsigned char)(1U << round % 8);
		lay_out(sizeof(image));
		if (part == FRAMES - 1) {
			expect_eq(bp_recover("db", 0), 2);
			expect_replayed(false);
		} else {
			expect_refused(get(16) == 1 ? EBADMSG : EPROTO, "recover");
		}
	}
}
END_TEST

static void mutate(uint64_t *random)
{
	int part;
	size_t at = some_place(random, &part);
	uint64_t power = UINT64_C(1) << random_below(random, 64);

	switch (random_below(random, 4)) {
	case 0:
		put(at, random_below(random, 256), 1);
		break;
	case 1:
		put(at, random_below(random, 10), 1);
		break;
	case 2:
		put(at, power - random_below(random, 2), 1U << random_below(random, 4));
		break;
	default:
		memmove(image + at, image + some_place(random, &part), random_below(random, 48));
	}
}

static long peak_kib(void)
{
	struct rusage usage;

	expect_ok(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_maxrss;
}

START_TEST(mutant_with_right_checksums_is_replayed_or_touches_nothing)
{
	uint64_t random = test_seed();
	unsigned rounds = test_rounds(400);
	unsigned refused = 0;
	long first_peak = peak_kib();

	for (unsigned round = 0; round < rounds; round++) {
		build_image();
		for (uint64_t left = 1 + random_below(&random, 3); left > 0; left--)
			mutate(&random);
		seal();
		lay_out(round % 16 ? sizeof(image) : random_below(&random, sizeof(image)));
		clear_message();

		int result = bp_recover("db", 0);

		if (result >= 0) {
			expect_eq(stored_size(JOURNAL), -ENOENT);
			continue;
		}
		refused++;
		expect_message(JOURNAL);
		expect_untouched();
		/* Force is the way out of all but another version and a file that does not fit. */
		if (round % 4 == 0 && result != -EPROTO && result != -EFBIG) {
			result = bp_recover("db", BP_FORCE);
			expect(result >= 0 || result == -EFBIG);
		}
	}
	expect(refused > rounds / 10 && refused < rounds - rounds / 10);
#ifndef __SANITIZE_ADDRESS__ /* Its quarantine keeps freed memory. */
	expect(peak_kib() - first_peak < MOST_GROWTH_KIB);
#else
	(void)first_peak;
#endif
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, journal_as_the_manual_gives_it_is_replayed);
	tcase_add_test(tests, replay_that_died_after_a_cut_before_the_declaration_starts_again);
	tcase_add_test(tests, later_version_is_refused_even_with_force);
	tcase_add_test(tests, foreign_file_is_refused_and_set_aside_by_force);
	tcase_add_test(tests, fifo_is_refused_without_a_wait);
	tcase_add_test(tests, force_replays_up_to_the_damage);
	add_table_test(tests, name_must_be_a_file_of_the_folder, bad_names);
	tcase_add_test(tests, huge_sparse_journal_is_read_at_once);
	tcase_add_test(tests, any_flipped_bit_is_noticed);
	tcase_add_test(tests, mutant_with_right_checksums_is_replayed_or_touches_nothing);
}
