/*
 * The record of what some processes asked of the disk: power_recorder.c writes it, power_cut.c
 * reads.
 *
 * To record a program, preload libpower.so and set both variables to absolute paths: the folder to
 * watch, which has no file in it yet, and an empty file elsewhere. Folders themselves count as
 * durable. Only the calls by which the library changes data files are seen, not those that make a
 * saved list. An event enters the record after its call, so one that a kill interrupts may be
 * missing.
 */
#ifndef TESTS_POWER_RECORD_H
#define TESTS_POWER_RECORD_H

#include <stdint.h>

#define POWER_FOLDER_VARIABLE "BUFPOOL_POWER_FOLDER"
#define POWER_LOG_VARIABLE "BUFPOOL_POWER_LOG"
#define POWER_NAME_BYTES 96

/*
 * The header is rewritten after each event, so that an event which a kill cut short does not count.
 */
struct power_header {
	uint64_t events;
	uint64_t bytes;
};

enum power_kind {
	POWER_WRITE, /* `length` bytes follow, padded to a multiple of 8. */
	POWER_GROW,  /* The file grows to at least `offset` bytes. */
	POWER_TRUNCATE,
	POWER_CREATE,
	POWER_RENAME,
	POWER_UNLINK,
	POWER_SYNC_FILE,
	POWER_SYNC_FOLDER,
	POWER_SYNC_ALL,
};

struct power_event {
	uint64_t kind;
	uint64_t inode;
	uint64_t
		/*
		 * For a sync, this counts the events before its start, which are all that it
		 * covers.
		 */
		offset;
	uint64_t length;
	char name[POWER_NAME_BYTES]; /* What follows the watched folder's path: "" or "/a/b". */
	char new_name[POWER_NAME_BYTES];
};

/* A program that links the recorder may have this called after each of its own events. */
extern void (*power_hook)(const struct power_event *event);

static inline uint64_t power_event_bytes(const struct power_event *event)
{
	return sizeof(*event) + ((event->length + 7) / 8 * 8);
}

#endif
