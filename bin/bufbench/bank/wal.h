/*
 * A write-ahead log for any number of processes, kept in a file of the pool that holds the data.
 *
 * bufpool-log(7) walks through it. Functions return 0 or a negative errno: -EUCLEAN for a file that
 * is not a whole log, and otherwise one that bp_errmsg() describes, unless said below.
 */
#ifndef BUFBENCH_BANK_WAL_H
#define BUFBENCH_BANK_WAL_H

#include <bufpool.h>
#include <stdbool.h>

#define WAL_MAX_FILES 4
#define WAL_MAX_CHANGES 5   /* In one transaction. */
#define WAL_CHANGE_BYTES 32 /* In one change. */
#define WAL_MIN_BYTES 4096

/* One transaction, as it is in the file. */
struct wal_record {
	uint64_t checksum; /* Covers the rest of the record. */
	uint64_t number;
	struct wal_redo {
		uint64_t offset;
		uint32_t file;
		uint32_t length; /* 0 if unused. */
		unsigned char bytes[WAL_CHANGE_BYTES];
	} changes[WAL_MAX_CHANGES];
};

/* One process's view of the log. */
struct wal {
	/* The caller sets these four. A change names its file by its index in `files`. */
	bp_file *log;
	bp_file *files[WAL_MAX_FILES];
	uint32_t file_count;
	size_t page_size;

	uint64_t capacity; /* In records. */
	uint64_t next;	   /* Every record before this one is taken. */
	bool checkpoint_due;
};

/* Bytes that a transaction changed, in a page that it still holds. */
struct wal_change {
	bp_page *page;
	uint32_t file;
	uint32_t offset; /* In the page. */
	uint32_t length;
};

/* Makes a log of the empty file wal->log, and stores the data files as they are. */
int wal_format(struct wal *wal, uint64_t bytes);
int wal_open(struct wal *wal);
/*
 * Replays the log. The first process to start calls this after wal_open(), while no other uses the
 * files.
 */
int wal_recover(struct wal *wal);
/*
 * Logs the changes, one for each page, and puts the pages; the transaction is durable after
 * bp_sync(wal->log). After an error the pages are still held. A full log is -ENOBUFS, like a full
 * pool: undo them, and try again after the checkpoint that is then due.
 */
int wal_commit(struct wal *wal, const struct wal_change *changes, size_t count);
/* Frees the log so far. Call it when wal->checkpoint_due, holding no page. Others may go on. */
int wal_checkpoint(struct wal *wal);

#endif
