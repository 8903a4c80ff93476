/* Tests the file table. */
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"
#include "tests/support/segment.h"

#include <string.h>

static const struct file_identity known = {7, 8, 9, 10};

static uint32_t enter(const char *path, uint64_t bytes)
{
	uint32_t file = file_find_free(bare);

	expect(file != 0);
	expect_ok(file_enter(bare, file, &known, (struct folder_identity){0}, path, bytes));
	return file;
}

START_TEST(identity_is_more_than_the_inode_number)
{
	const struct file_identity others[] = {
		{1, 8, 9, 10}, {7, 1, 9, 10}, {7, 8, 1, 10}, {7, 8, 9, 1}};
	uint32_t file = enter("/data", 0);

	expect_eq(file_find(bare, &known), file);
	expect_eq(file_find(bare, &(struct file_identity){7, 8, 0, 0}), file);
	for (int i = 0; i < COUNT_OF(others); i++)
		expect_eq(file_find(bare, &others[i]), 0);
	bare->files[file].name = NAME_DELETED;
	expect_eq(file_find(bare, &known), 0);
}
END_TEST

START_TEST(reused_entry_is_new_in_every_way)
{
	struct file_identity identity;
	uint32_t file = enter("/old", 5);
	struct file_entry *entry = &bare->files[file];
	uint64_t generation = file_identity(entry, &identity);

	(void)enter("/last", 0);
	expect_eq(file_find_free(bare), 0);
	entry->sync_error = EIO;
	file_changed(entry, true);
	expect(file_needs_sync(entry));
	file_retire(bare, file);
	expect_eq(file_identity(entry, &identity), 0);
	expect_eq(file_find_by_path(bare, "/old", 0), 0);

	expect_eq(enter("/new", 6), file);
	expect(file_identity(entry, &identity) > generation);
	expect_eq(file_size(entry), 6);
	expect_eq(entry->sync_error, 0);
	expect(!file_needs_sync(entry));
}
END_TEST

static const size_t lengths[] = {1, PATH_HEAD - 1, PATH_HEAD, PATH_HEAD + 1, PATH_MAX - 1};

START_TEST(path_changes_only_by_the_switch)
{
	char old[PATH_MAX] = "";
	char new[PATH_MAX] = "";
	char found[PATH_MAX];

	memset(old, 'o', lengths[_i]);
	memset(new, 'n', lengths[_i]);
	uint32_t file = enter(old, 0);
	uint32_t neighbour = enter(old, 0);
	expect_ok(file_set_spare_path(bare, file, new));
	file_path(bare, file, found);
	expect_ok(strcmp(found, old));
	file_switch_path(&bare->files[file]);
	file_spare_path(bare, file, found);
	expect_ok(strcmp(found, old));
	expect_eq(file_find_by_path(bare, new, 0), file);
	expect_eq(file_find_by_path(bare, new, file), 0);
	expect_eq(file_find_by_path(bare, old, 0), neighbour);
}
END_TEST

START_TEST(overlong_path_leaves_the_entry_free)
{
	char path[PATH_MAX + 1] = "";
	uint32_t file = file_find_free(bare);

	memset(path, 'p', PATH_MAX);
	expect_eq(file_enter(bare, file, &known, (struct folder_identity){0}, path, 0),
		  -ENAMETOOLONG);
	expect_eq(file_find_free(bare), file);
}
END_TEST

START_TEST(pages_are_trimmed_to_the_size)
{
	const size_t kept[] = {PAGE, 10, 0};
	uint32_t file = enter("/data", PAGE + 10);

	for (int page = 0; page < COUNT_OF(kept); page++) {
		uint32_t id = load_buffer(tag_make(file, page));

		expect_eq(file_bytes_in_page(bare, tag_make(file, page)), kept[page]);
		file_trim_page(bare, id);
		expect_pattern(buffer_data(bare, id), 0, kept[page], ORIGINAL);
		expect_pattern(buffer_data(bare, id) + kept[page], 0, PAGE - kept[page], ZEROS);
	}
}
END_TEST

START_TEST(write_in_flight_lasts_until_its_writer_is_repaired)
{
	second->slot->writing = 2;
	actor_die(second);
	expect(!file_being_written(bare, 1));
	expect(file_being_written(bare, 2));
	expect_eq(repair_all(bare), 1);
	expect(!file_being_written(bare, 2));
}
END_TEST

void add_tests(TCase *tests)
{
	use_bare_segment(tests);
	tcase_add_test(tests, identity_is_more_than_the_inode_number);
	tcase_add_test(tests, reused_entry_is_new_in_every_way);
	add_table_test(tests, path_changes_only_by_the_switch, lengths);
	tcase_add_test(tests, overlong_path_leaves_the_entry_free);
	tcase_add_test(tests, pages_are_trimmed_to_the_size);
	tcase_add_test(tests, write_in_flight_lasts_until_its_writer_is_repaired);
}
