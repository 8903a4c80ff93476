/* Rebuilds a folder as a power cut may have left it, from the record of its changes. */
#include "power_cut.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTOR 512
#define NO_FILE SIZE_MAX

static char log_path[PATH_MAX];

void power_watch(const char *folder)
{
	char path[PATH_MAX];

	expect_ok(mkdir(folder, 0700));
	make_file("power.log", 0, ZEROS);
	expect(realpath(folder, path) != NULL && realpath("power.log", log_path) != NULL);
	/* The recorder sees only the calls of the C library. */
	expect_ok(setenv("BUFPOOL_IO_URING", "0", 1));
	expect_ok(setenv(POWER_LOG_VARIABLE, log_path, 1));
	expect_ok(setenv(POWER_FOLDER_VARIABLE, path, 1));
}

static struct power_header read_header(void)
{
	struct power_header header = {0};
	int fd = open(log_path, O_RDONLY | O_CLOEXEC);

	expect_ok(flock(fd, LOCK_SH));
	expect(pread(fd, &header, sizeof(header), 0) >= 0);
	expect_ok(close(fd));
	return header;
}

void power_preload(void)
{
	expect_ok(setenv("LD_PRELOAD", build_path("tests/crash/.libs/libpower.so"), 1));
	expect_ok(setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1));
}

size_t power_now(void)
{
	return read_header().events;
}

static bool changes_contents(const struct power_event *event)
{
	return event->kind <= POWER_TRUNCATE;
}

static bool changes_name(const struct power_event *event)
{
	return event->kind >= POWER_CREATE && event->kind <= POWER_UNLINK;
}

/* Returns the name that a step gives to a file, or "". */
static const char *name_given(const struct power_step *step)
{
	return step->event->kind == POWER_CREATE ? step->event->name : step->event->new_name;
}

/* Inode numbers and names are both reused, so the latest to have one is meant. */
static size_t find_file(const struct power_step *steps, size_t index)
{
	const struct power_event *event = steps[index].event;

	if (event->kind == POWER_CREATE)
		return index;
	if (event->kind >= POWER_SYNC_FOLDER)
		return NO_FILE;
	while (index-- > 0) {
		/* A syncfs() names the inode of its fd, but belongs to no file. */
		if (steps[index].file == NO_FILE)
			continue;
		if (changes_name(event) ? strcmp(name_given(&steps[index]), event->name) == 0
					: steps[index].event->inode == event->inode)
			return steps[index].file;
	}
	fail_at(SITE(event->name), "was not created under the recorder");
}

static bool is_in(const char *name, const char *folder)
{
	return strncmp(name, folder, strlen(folder)) == 0 &&
	       strrchr(name, '/') == name + strlen(folder);
}

static void note_sync(struct power_step *steps, size_t index)
{
	const struct power_event *sync = steps[index].event;
	bool all = sync->kind == POWER_SYNC_ALL;

	for (struct power_step *step = steps; step < steps + sync->offset; step++) {
		bool by_file = sync->kind == POWER_SYNC_FILE && changes_contents(step->event) &&
			       step->file == steps[index].file;
		bool by_folder = sync->kind == POWER_SYNC_FOLDER && changes_name(step->event);

		if (step->durable_at == SIZE_MAX &&
		    (all || by_file || (by_folder && is_in(step->event->name, sync->name))))
			step->durable_at = index + 1;
		if (step->new_name_at == SIZE_MAX &&
		    (all || (by_folder && is_in(step->event->new_name, sync->name))))
			step->new_name_at = index + 1;
	}
}

void power_note_syncs(struct power_record *record)
{
	for (size_t i = 0; i < record->count; i++) {
		struct power_step *step = &record->steps[i];

		step->durable_at = step->new_name_at = SIZE_MAX;
		if (step->event->kind >= POWER_SYNC_FILE && !step->ignored)
			note_sync(record->steps, i);
	}
}

struct power_record power_load(void)
{
	struct power_header header = read_header();
	struct power_record record = {calloc(header.events + 1, sizeof(struct power_step)),
				      header.events, malloc(header.bytes + 1)};
	int fd = open(log_path, O_RDONLY | O_CLOEXEC);
	const char *at = record.bytes;

	expect(record.steps != NULL && record.bytes != NULL);
	/* The last event's padding was never written. */
	expect(pread(fd, record.bytes, header.bytes, sizeof(header)) > (int64_t)header.bytes - 8);
	expect_ok(close(fd));
	for (size_t i = 0; i < record.count; i++) {
		const struct power_event *event = (const struct power_event *)at;

		record.steps[i] = (struct power_step){.event = event, .data = at + sizeof(*event)};
		record.steps[i].file = find_file(record.steps, i);
		at += power_event_bytes(event);
	}
	power_note_syncs(&record);
	return record;
}

void power_free(struct power_record *record)
{
	free(record->steps);
	free(record->bytes);
}

struct outage {
	const struct power_record *record;
	size_t cut;
	uint64_t seed;
};

enum fate {
	LOST,
	KEPT,
	TORN
};

/* Returns the same fate for a step and one of its parts, however often it is asked. */
static enum fate fate_of(const struct outage *outage, size_t index, uint64_t part, unsigned fates)
{
	uint64_t state = outage->seed;

	state = random_below(&state, UINT64_MAX) + index;
	state = random_below(&state, UINT64_MAX) + part;
	return outage->seed == 0 ? LOST : random_below(&state, fates);
}

static bool survives(const struct outage *outage, size_t index, size_t durable_at, uint64_t part)
{
	return durable_at <= outage->cut || fate_of(outage, index, part, 2) == KEPT;
}

static size_t file_named(const struct outage *outage, const char *name)
{
	for (size_t i = outage->cut; i-- > 0;) {
		const struct power_step *step = &outage->record->steps[i];
		const struct power_event *event = step->event;
		char folder[POWER_NAME_BYTES];

		if (!changes_name(event))
			continue;
		(void)snprintf(folder, sizeof(folder), "%.*s",
			       (int)(strrchr(event->name, '/') - event->name), event->name);
		if (strcmp(event->new_name, name) == 0) {
			if (survives(outage, i, step->new_name_at, !is_in(name, folder)))
				return step->file;
		} else if (strcmp(event->name, name) == 0 &&
			   survives(outage, i, step->durable_at, 0)) {
			return event->kind == POWER_CREATE ? step->file : NO_FILE;
		}
	}
	return NO_FILE;
}

struct contents {
	char *bytes;
	uint64_t length;
};

static void set_length(struct contents *contents, uint64_t length)
{
	char *bytes = realloc(contents->bytes, length + 1);

	expect(bytes != NULL);
	if (length > contents->length)
		memset(bytes + contents->length, 0, length - contents->length);
	*contents = (struct contents){bytes, length};
}

/*
 * Reordered writes need no case of their own: they amount to losing a later write to a sector while
 * keeping an earlier one.
 */
static void apply_write(const struct outage *outage, size_t index, struct contents *contents)
{
	const struct power_step *step = &outage->record->steps[index];
	uint64_t start = step->event->offset;
	uint64_t end = start + step->event->length;
	enum fate fate = step->durable_at <= outage->cut ? KEPT : fate_of(outage, index, 0, 3);

	for (uint64_t at = start, next; fate != LOST && at < end; at = next) {
		next = (at / SECTOR + 1) * SECTOR;
		next = next < end ? next : end;
		if (fate == TORN && fate_of(outage, index, next, 2) == LOST)
			continue;
		if (next > contents->length)
			set_length(contents, next);
		memcpy(contents->bytes + at, step->data + (at - start), next - at);
	}
}

static void write_file(const struct outage *outage, size_t file, const char *path)
{
	struct contents contents = {0};

	set_length(&contents, 0);
	for (size_t i = file; i < outage->cut; i++) {
		const struct power_step *step = &outage->record->steps[i];
		const struct power_event *event = step->event;

		if (step->file != file || !changes_contents(event))
			continue;
		if (event->kind == POWER_WRITE)
			apply_write(outage, i, &contents);
		else if (survives(outage, i, step->durable_at, 0) &&
			 (event->kind == POWER_TRUNCATE || event->offset > contents.length))
			set_length(&contents, event->offset);
	}
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	/* The recorder sees a pwrite(), so the folder may be the start of another record. */
	expect_eq(pwrite(fd, contents.bytes, contents.length, 0), contents.length);
	expect_ok(close(fd));
	free(contents.bytes);
}

static void make_folders_of(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		expect(mkdir(path, 0700) == 0 || errno == EEXIST);
		*slash = '/';
	}
}

void power_cut(const struct power_record *record, size_t cut, uint64_t seed, const char *folder)
{
	struct outage outage = {record, cut, seed};
	char path[PATH_MAX];

	expect(cut <= record->count);
	for (size_t i = 0; i < record->count; i++) {
		const char *name = name_given(&record->steps[i]);
		size_t first = 0;

		while (name[0] != '\0' && strcmp(name_given(&record->steps[first]), name) != 0)
			first++;
		if (name[0] == '\0' || first < i)
			continue;
		(void)snprintf(path, sizeof(path), "%s%s", folder, name);
		make_folders_of(path);
		expect(unlink(path) == 0 || errno == ENOENT);

		size_t file = file_named(&outage, name);
		if (file != NO_FILE)
			write_file(&outage, file, path);
	}
}
