/*
 * The files of the TPC-B bank.
 *
 * Rows never cross a block, which is the smallest page, so the files suit a pool of any page size.
 * Functions return 0, or report and return 1.
 */
#ifndef BUFBENCH_BANK_BANK_H
#define BUFBENCH_BANK_BANK_H

#include <assert.h>
#include <bufpool.h>
#include <stdbool.h>

#include "ledger.h"
#include "wal.h"

#define BLOCK_BYTES 4096
#define ROW_BYTES 100

/* Pages are locked in this order, after the worker's own page of history. */
enum bank_table {
	ACCOUNTS,
	TELLERS,
	BRANCHES,
	TABLE_COUNT,
	HISTORY = TABLE_COUNT /* The history's index among the files. */
};

struct bank_layout {
	const char *name;
	uint32_t rows_per_branch;
	uint32_t rows_per_block;
};

extern const struct bank_layout bank_layouts[TABLE_COUNT];

/* A row starts with its balance, an int64_t; its number and filler follow. */
void row_format(unsigned char row[ROW_BYTES], uint32_t number, int64_t balance);
uint64_t row_offset(enum bank_table table, uint32_t number);

/* One transaction. Each worker fills pages of its own, in order; unused records are zeros. */
struct history_record {
	uint64_t sequence; /* From 1, for each worker. */
	uint32_t worker;
	uint32_t rows[TABLE_COUNT];
	int64_t delta;
};
static_assert(BLOCK_BYTES % sizeof(struct history_record) == 0, "records never cross a page");

struct bank {
	bp_file *tables[TABLE_COUNT];
	bp_file *history;
	struct ledger ledger;
	struct wal wal;	 /* Its log is NULL unless the bank is DURABLE_BY_LOG. */
	bp_file *synced; /* A sync of this file stores the commits. NULL unless durable. */
	size_t page_size;
	uint32_t scale;
};

bool bank_exists(const char *dir);
/* Creates a bank. It replaces no file, and leaves none if it fails or stop_signal is set. */
int bank_create(bp_pool *pool, const char *dir, uint32_t scale);
/* As bank_create(), with a choice of durability. Only DURABLE_BY_LOG uses log_bytes. */
int bank_create_as(bp_pool *pool, const char *dir, uint32_t scale, enum durability durable,
		   uint64_t log_bytes);
/*
 * Opens the bank for one worker or for ALL_WORKERS, and may recover it. The caller follows with
 * bank_close(), whatever the result.
 */
int bank_open(struct bank *bank, bp_pool *pool, const char *dir, uint32_t worker);
int bank_close(struct bank *bank);
uint32_t bank_rows(const struct bank *bank, enum bank_table table);

#endif
