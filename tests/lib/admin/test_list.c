/* Tests the stored form of a page list. */
#include "fuzz_list.h"
#include "lib/admin/pagelist.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This is a stored list of version 1. Every release must read these very bytes. */
static const unsigned char sample[] = {
	0x04, 0x22, 0x4d, 0x18, 0x64, 0x40, 0xa7, 0x42, 0x00, 0x00, 0x00, 0xf0, 0x06, 0x62, 0x75,
	0x66, 0x70, 0x61, 0x67, 0x65, 0x73, 0x01, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00, 0x02,
	0x00, 0x00, 0x00, 0x03, 0x0c, 0x00, 0x10, 0x00, 0x0c, 0x00, 0x83, 0x05, 0x00, 0x2f, 0x64,
	0x62, 0x2f, 0x61, 0x05, 0x09, 0x00, 0x20, 0x62, 0x07, 0x18, 0x00, 0xf0, 0x04, 0x10, 0x00,
	0x00, 0xab, 0x89, 0x67, 0x45, 0x23, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x10,
	0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0xb4, 0x54, 0x45, 0x8f,
};

/* This is the sample's content, as bufpool-formats(5) shows it. */
static const char content[] = "bufpages\1\0\0\0\0\x20\0\0\2\0\0\0\3\0\0\0\0\0\0\0"
			      "\2\0\5\0/db/a"
			      "\5\0\5\0/db/b"
			      "\7\0\0\0\0\x10\0\0"
			      "\xab\x89\x67\x45\x23\1\0\0"
			      "\0\0\0\0\0\x10\0\0";
#define CONTENT_BYTES (sizeof(content) - 1)

static const struct list_header header = {.page_size = 8192, .files = 2, .pages = 3};
static const struct list_file files[] = {{(char *)"/db/a", BP_CHECKSUM},
					 {(char *)"/db/b", BP_DIRECT | BP_WRITE_THROUGH}};
static const struct list_page pages[] = {{7, 1, 0}, {0x123456789ab, 0, 0}, {0, 1, 0}};

static int match_header(const struct list_header *seen, void *unused)
{
	(void)unused;
	expect(seen->page_size == 8192 && seen->files == 2 && seen->pages == 3);
	return 0;
}

static int match_file(uint32_t index, const struct list_file *seen, void *unused)
{
	(void)unused;
	expect(strcmp(seen->path, files[index].path) == 0 && seen->flags == files[index].flags);
	return 0;
}

static int match_page(const struct list_page *seen, void *count)
{
	const struct list_page *wanted = &pages[(*(int *)count)++];

	expect(seen->file == wanted->file && seen->number == wanted->number);
	return 0;
}

static int store(const void *bytes, size_t length)
{
	int fd = open("list", O_RDWR | O_CREAT | O_TRUNC, 0600);

	expect_eq(write(fd, bytes, length), length);
	return fd;
}

static void expect_sample(const void *bytes, size_t length)
{
	int count = 0;

	expect_ok(list_read(store(bytes, length), "list",
			    &(struct list_visitor){match_header, match_file, match_page, &count}));
	expect_eq(count, COUNT_OF(pages));
}

static int read_content(const void *bytes, size_t length)
{
	char *frame = frame_of(bytes, &length);
	int err = read_list_bytes(frame, length);

	free(frame);
	return err;
}

START_TEST(the_sample_is_read_and_written_as_specified)
{
	char *stored;
	size_t length = CONTENT_BYTES;
	char *frame = frame_of(content, &length);

	expect_sample(sample, sizeof(sample));
	expect_eq(list_encode(&header, files, pages, &stored), length);
	expect_ok(memcmp(stored, frame, length));
	expect_sample(stored, length);
	free(stored);
	free(frame);
}
END_TEST

START_TEST(every_cut_and_every_changed_byte_is_noticed)
{
	unsigned char bytes[sizeof(sample) + 1] = {0};

	for (size_t at = 0; at < sizeof(sample); at++) {
		expect(read_list_bytes(sample, at) < 0);
		expect_message("cut short");
		memcpy(bytes, sample, sizeof(sample));
		bytes[at] ^= 0x41;
		expect(read_list_bytes(bytes, sizeof(sample)) < 0);
	}
	memcpy(bytes, sample, sizeof(sample));
	expect_error(read_list_bytes(bytes, sizeof(bytes)), EBADMSG);
	expect_message("follows its end");
}
END_TEST

static const struct {
	size_t at;
	char byte;
	int error;
	const char *message;
} faults[] = {
	{0, 'B', EBADMSG, "not a page list"},
	{8, 2, ENOTSUP, "version 2"},
	{13, 0x30, EBADMSG, "page size"},
	{13, 0, EBADMSG, "page size"},
	{18, 0x10, EFBIG, "absurdly large"},
	{22, 1, EFBIG, "absurdly large"},
	{27, 0x7f, EFBIG, "absurdly large"},
	{20, 4, EBADMSG, "less than"},
	{20, 2, EBADMSG, "more than"},
	{31, 0x10, EBADMSG, "too long"},
	{30, 0, EBADMSG, "not absolute"},
	{32, 'x', EBADMSG, "not absolute"},
	{34, 0, EBADMSG, "NUL"},
	{51, 0x20, EBADMSG, "belongs to no file"},
	{29, 0x40, 0, "" /* An unknown flag. */},
};

START_TEST(a_valid_frame_is_not_enough)
{
	char bytes[CONTENT_BYTES];

	memcpy(bytes, content, sizeof(bytes));
	bytes[faults[_i].at] = faults[_i].byte;
	expect_eq(read_content(bytes, sizeof(bytes)), -faults[_i].error);
	expect_message(faults[_i].message);
}
END_TEST

START_TEST(a_frame_needs_its_checksum)
{
	char frame[256];
	size_t length = LZ4F_compressFrame(frame, sizeof(frame), content, CONTENT_BYTES, NULL);

	expect_error(read_list_bytes(frame, length), EBADMSG);
	expect_message("no content checksum");
}
END_TEST

START_TEST(bombs_are_refused_unread)
{
	size_t length = 46 + (8 << 20);
	char *bomb = calloc(1, length);

	/* The list repeats one page. Its header first understates the count, then states it. */
	expect(bomb);
	memcpy(bomb, content, 46);
	bomb[21] = 0x40;
	expect_error(read_content(bomb, length), EBADMSG);
	bomb[20] = bomb[21] = 0;
	bomb[22] = 0x10;
	expect_error(read_content(bomb, length), EFBIG);
	free(bomb);

	expect_ok(ftruncate(store(sample, sizeof(sample)), 1 << 30));
	expect_error(bp_load(test_pool, "list", NULL, NULL), EFBIG);
}
END_TEST

/* A file's pages in order compress best, and must not be taken for a decompression bomb. */
START_TEST(a_long_list_is_no_bomb)
{
	struct list_header many = {.page_size = 4096, .files = 2, .pages = 300000};
	struct list_page *listed = calloc(many.pages, sizeof(*listed));
	char *stored;

	expect(listed);
	for (uint64_t i = 0; i < many.pages; i++)
		listed[i].number = i;

	int64_t length = list_encode(&many, files, listed, &stored);

	expect(length > (int64_t)many.pages);
	expect_ok(read_list_bytes(stored, (size_t)length));
	free(stored);
	free(listed);
}
END_TEST

START_TEST(mutations_keep_the_contract)
{
	uint64_t random = test_seed();

	for (unsigned round = 0; round < test_rounds(3000); round++) {
		uint8_t bytes[2 * sizeof(sample)] = {0};
		size_t length = round % 2 ? sizeof(sample) : CONTENT_BYTES;

		memcpy(bytes, round % 2 ? (const void *)sample : content, length);
		for (uint64_t edits = 1 + random_below(&random, 3); edits > 0; edits--)
			bytes[random_below(&random, length)] = (uint8_t)random_below(&random, 256);
		if (random_below(&random, 4) == 0)
			length = random_below(&random, sizeof(bytes));
		expect_ok(LLVMFuzzerTestOneInput(bytes, length));
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_sample_is_read_and_written_as_specified);
	tcase_add_test(tests, every_cut_and_every_changed_byte_is_noticed);
	add_table_test(tests, a_valid_frame_is_not_enough, faults);
	tcase_add_test(tests, a_frame_needs_its_checksum);
	tcase_add_test(tests, bombs_are_refused_unread);
	tcase_add_test(tests, a_long_list_is_no_bomb);
	tcase_add_test(tests, mutations_keep_the_contract);
}
