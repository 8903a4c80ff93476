/* Converts between files and the snapshots that describe them. */
#include "snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define VERSIONS 8U
#define CHECKSUM_BYTES 8

static char patterns[VERSIONS][MAX_CELLS * CELL];

void snapshot_set_up(void)
{
	for (unsigned version = 0; version < VERSIONS; version++)
		fill_pattern(patterns[version], 0, sizeof(patterns[version]), version);
}

const char *cell_bytes(unsigned version, uint64_t cell)
{
	return patterns[version] + cell * CELL;
}

/* Returns the file's cells, which end at a space, or NULL. */
static const char *cells_of(const char *snapshot, char name)
{
	const char *found = strchr(snapshot, name);

	return found ? found + 2 : NULL;
}

void snapshot_store(const char *snapshot)
{
	for (const char *name = FILE_NAMES; *name; name++) {
		const char path[] = {*name, '\0'};
		const char *cells = cells_of(snapshot, *name);

		expect(unlink(path) == 0 || errno == ENOENT);
		if (!cells)
			continue;
		int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

		expect(fd >= 0);
		for (size_t cell = 0; cell < strcspn(cells, " "); cell++)
			expect_eq(write(fd, cell_bytes(cells[cell] - '0', cell), CELL), CELL);
		expect_ok(close(fd));
	}
}

void snapshot_change(bp_file *file, char name, const char *from, const char *to)
{
	const char *old = cells_of(from, name);
	const char *new = cells_of(to, name);

	for (size_t cell = 0; cell < strcspn(new, " "); cell++)
		if (cell >= strcspn(old, " ") || new[cell] != old[cell])
			expect_eq(bp_pwrite(file, cell_bytes(new[cell] - '0', cell), CELL,
					    cell * CELL),
				  CELL);
}

static char version_of(const char *bytes, uint64_t cell)
{
	size_t length = cell % 2 ? CELL - CHECKSUM_BYTES : CELL;

	for (unsigned version = 0; version < VERSIONS; version++)
		if (memcmp(bytes, cell_bytes(version, cell), length) == 0)
			return (char)('0' + version);
	return '?';
}

/* Returns where the file's cells go. */
static char *begin_file(struct snapshot *snapshot, char name, int64_t size)
{
	char *end = strchr(snapshot->text, '\0');

	expect(size >= 0 && size % CELL == 0 && size <= (int64_t)(MAX_CELLS * CELL));
	return end + sprintf(end, "%s%c=", end == snapshot->text ? "" : " ", name);
}

void snapshot_add(struct snapshot *snapshot, char name, bp_file *file)
{
	int64_t size = bp_size(file);
	char *cells = begin_file(snapshot, name, size);
	uint64_t count = (uint64_t)size / CELL;

	memset(cells, '*', count);
	for (uint64_t cell = 0; cell < count; cell += 2) {
		bp_page page;
		int err = bp_get(file, cell / 2, BP_READ, &page);

		if (err == -ETIMEDOUT)
			continue;
		expect_ok(err);
		char second = version_of((char *)page.data + CELL, cell + 1);

		cells[cell] = version_of(page.data, cell);
		if (cell + 1 < count)
			cells[cell + 1] = second;
		else if (bp_size(file) == size) /* The get may have finished a dead put. */
			expect_eq(second, '0');
		expect_ok(bp_put(&page));
	}
}

struct snapshot snapshot_of_stored(void)
{
	static char bytes[MAX_CELLS * CELL];
	struct snapshot snapshot = {""};

	for (const char *name = FILE_NAMES; *name; name++) {
		const char path[] = {*name, '\0'};
		int64_t size = stored_size(path);

		if (size == -ENOENT)
			continue;
		char *cells = begin_file(&snapshot, *name, size);

		read_stored(path, bytes, 0, (size_t)size);
		for (uint64_t cell = 0; cell < (uint64_t)size / CELL; cell++)
			cells[cell] = version_of(bytes + cell * CELL, cell);
	}
	return snapshot;
}

bool snapshot_matches(const struct snapshot *snapshot, const char *wanted)
{
	const char *seen = snapshot->text;

	while (*seen && (*seen == *wanted || (*seen == '*' && *wanted >= '0' && *wanted <= '9'))) {
		seen++;
		wanted++;
	}
	return !*seen && !*wanted;
}
