/* Files whose every byte tells where it belongs and which change wrote it. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint8_t pattern_byte(uint64_t offset, unsigned version)
{
	uint64_t mixed = (offset * 0x9e3779b97f4a7c15U) >> 40;

	return version == ZEROS ? 0 : (uint8_t)(1 + ((mixed + version) % 255));
}

void fill_pattern(void *data, uint64_t offset, size_t length, unsigned version)
{
	uint8_t *bytes = data;

	for (size_t i = 0; i < length; i++)
		bytes[i] = pattern_byte(offset + i, version);
}

static void *new_pattern(uint64_t offset, size_t length, unsigned version)
{
	void *data = malloc(length + 1);

	expect(data != NULL);
	fill_pattern(data, offset, length, version);
	return data;
}

void fill_page(const bp_page *page, unsigned version)
{
	size_t size = bp_page_size(test_pool);

	fill_pattern(page->data, page->number * size, size, version);
}

void change_pages(bp_file *file, uint64_t first, uint64_t count, unsigned version)
{
	for (uint64_t number = first; number < first + count; number++) {
		bp_page page;

		expect_ok(bp_get(file, number, BP_WRITE, &page));
		fill_page(&page, version);
		expect_ok(bp_put(&page));
	}
}

void write_pattern(bp_file *file, uint64_t offset, size_t length, unsigned version)
{
	void *data = new_pattern(offset, length, version);

	expect_eq(bp_pwrite(file, data, length, offset), length);
	free(data);
}

void make_file(const char *path, uint64_t bytes, unsigned version)
{
	void *data = new_pattern(0, bytes, version);
	/* O_TRUNC would make ext4 write the file out at its close, which is slow. */
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	expect(fd >= 0);
	expect_eq(write(fd, data, bytes), bytes);
	expect_ok(ftruncate(fd, (off_t)bytes));
	expect_ok(close(fd));
	free(data);
}

int64_t stored_size(const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 ? -errno : status.st_size;
}

void read_stored(const char *path, void *data, uint64_t offset, size_t length)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	expect(fd >= 0);
	expect_eq(pread(fd, data, length, (off_t)offset), length);
	expect_ok(close(fd));
}

void write_stored(const char *path, const void *data, uint64_t offset, size_t length)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	expect_eq(pwrite(fd, data, length, (off_t)offset), length);
	expect_ok(close(fd));
}

void touch_file(const char *path)
{
	struct stat before;
	struct stat after;

	expect_ok(stat(path, &before));
	do {
		expect_ok(utimensat(AT_FDCWD, path, NULL, 0));
		expect_ok(stat(path, &after));
	} while (after.st_mtim.tv_sec == before.st_mtim.tv_sec &&
		 after.st_mtim.tv_nsec == before.st_mtim.tv_nsec);
}

bool direct_works(void)
{
	int fd = open("probe", O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);

	if (fd < 0)
		report_skip("the file system has no direct I/O");
	return fd >= 0 && close(fd) == 0;
}

bp_file *open_file(const char *path, unsigned flags)
{
	bp_file *file = NULL;

	expect_ok(bp_open(test_pool, path, flags, &file));
	return file;
}

bp_file *open_pages(const char *path, uint64_t pages)
{
	make_file(path, pages * bp_page_size(test_pool), ORIGINAL);
	return open_file(path, BP_RDWR);
}

#define POLICY_NAME_BYTES 16

static int copy_policy(const struct bp_stat_info *stat, void *name)
{
	if (strcmp(stat->name, "policy") == 0)
		(void)snprintf(name, POLICY_NAME_BYTES, "%s", stat->text);
	return 0;
}

/* This switches to the clock policy, under which a flood of other pages evicts everything. */
void evict_everything(void)
{
	char policy[POLICY_NAME_BYTES] = "";
	uint64_t pages = 8 * stat_of("buffers");

	expect_ok(bp_stats(test_pool, copy_policy, policy));
	expect_ok(bp_set_policy(test_pool, "clock"));
	make_file("flood", 0, ZEROS);
	expect_ok(truncate("flood", (off_t)(pages * bp_page_size(test_pool))));
	bp_file *flood = open_file("flood", BP_RDONLY);
	for (uint64_t use = 0; use < pages * 4; use++) {
		bp_page page;

		expect_ok(bp_get(flood, use / 4, BP_READ, &page));
		expect_ok(bp_put(&page));
	}
	expect_ok(bp_close(flood));
	expect_ok(bp_unlink(test_pool, "flood"));
	expect_ok(bp_set_policy(test_pool, policy));
}

void expect_pattern_at(struct site site, const void *data, uint64_t offset, size_t length,
		       unsigned version)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < length; i++) {
		uint8_t wanted = pattern_byte(offset + i, version);

		if (bytes[i] != wanted)
			fail_at(site, "has %d at offset %" PRIu64 ", not %d of version %u",
				bytes[i], offset + i, wanted, version);
	}
}

void expect_held_at(struct site site, const bp_page *page, unsigned version)
{
	size_t size = bp_page_size(test_pool);

	expect_pattern_at(site, page->data, page->number * size, size, version);
}

void expect_pages_at(struct site site, bp_file *file, uint64_t first, uint64_t count,
		     unsigned version)
{
	for (uint64_t number = first; number < first + count; number++) {
		bp_page page;

		expect_eq_at(site, bp_get(file, number, BP_READ, &page), 0);
		expect_eq_at(site, (int64_t)page.number, (int64_t)number);
		expect_held_at(site, &page, version);
		expect_eq_at(site, bp_put(&page), 0);
	}
}

void expect_read_at(struct site site, bp_file *file, uint64_t offset, size_t length,
		    unsigned version)
{
	void *data = new_pattern(offset, length, version + 1);

	expect_eq_at(site, bp_pread(file, data, length, offset), (int64_t)length);
	expect_pattern_at(site, data, offset, length, version);
	free(data);
}

void expect_stored_at(struct site site, const char *path, uint64_t offset, size_t length,
		      unsigned version)
{
	void *data = new_pattern(offset, length, version + 1);

	expect_at(site, stored_size(path) >= (int64_t)(offset + length));
	read_stored(path, data, offset, length);
	expect_pattern_at(site, data, offset, length, version);
	free(data);
}

struct changes {
	const char *path;
	uint64_t pages;
};

static void make_changes(void *arg)
{
	const struct changes *changes = arg;

	change_pages(open_file(changes->path, BP_RDWR), 0, changes->pages, CHANGED);
}

void leave_changes(const char *path, uint64_t pages)
{
	child_run(make_changes, &(struct changes){path, pages});
}

int try_page(bp_file *file, uint64_t number, unsigned mode)
{
	bp_page page;
	int result = bp_get(file, number, mode | BP_NOWAIT, &page);

	return result < 0 ? result : bp_put(&page);
}

void note_bad_page(uint64_t page, void *arg)
{
	*(unsigned *)arg |= 1U << page;
}
