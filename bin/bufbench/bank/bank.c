/* Manages the files that make up a bank. */
#include "bank.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bin/bufbench/random.h"
#include "bin/bufbench/scratch_dir.h"
#include "bin/common/cli.h"

/* Among the files, the history follows the tables, and a log may follow the history. */
#define FILE_COUNT (TABLE_COUNT + 1)
#define LOG_INDEX FILE_COUNT

/* A block of tellers or branches holds one branch's rows only, since locks cover whole pages. */
const struct bank_layout bank_layouts[TABLE_COUNT] = {
	[ACCOUNTS] = {"accounts", 100000, BLOCK_BYTES / ROW_BYTES},
	[TELLERS] = {"tellers", 10, 10},
	[BRANCHES] = {"branches", 1, 1},
};

void row_format(unsigned char row[ROW_BYTES], uint32_t number, int64_t balance)
{
	memset(row, ' ', ROW_BYTES);
	memcpy(row, &balance, sizeof(balance));
	memcpy(row + sizeof(balance), &number, sizeof(number));
}

uint64_t row_offset(enum bank_table table, uint32_t number)
{
	uint64_t per_block = bank_layouts[table].rows_per_block;

	return number / per_block * BLOCK_BYTES + number % per_block * ROW_BYTES;
}

uint32_t bank_rows(const struct bank *bank, enum bank_table table)
{
	return bank->scale * bank_layouts[table].rows_per_branch;
}

static int file_path(char path[PATH_MAX], const char *dir, int index)
{
	if (index == LOG_INDEX)
		return path_join(path, dir, "log");
	return path_join(path, dir, index < TABLE_COUNT ? bank_layouts[index].name : "history");
}

static int open_file(struct bank *bank, bp_pool *pool, const char *dir, int index, unsigned flags)
{
	bp_file **file = index < TABLE_COUNT ? &bank->tables[index] : &bank->history;
	char path[PATH_MAX];

	if (file_path(path, dir, index))
		return 1;
	return bp_open(pool, path, BP_RDWR | flags, file) < 0 ? pool_error() : 0;
}

static int fill_table(struct bank *bank, enum bank_table table)
{
	uint32_t rows = bank_rows(bank, table);
	uint64_t pages = row_offset(table, rows - 1) / bank->page_size + 1;
	uint32_t number = 0;

	if (bp_extend(bank->tables[table], pages * bank->page_size) < 0)
		return pool_error();
	for (uint64_t i = 0; i < pages && !stop_signal; i++) {
		uint64_t start = i * bank->page_size;
		bp_page page;

		if (bp_get(bank->tables[table], i, BP_OVERWRITE, &page) < 0)
			return pool_error();
		for (; number < rows && row_offset(table, number) < start + bank->page_size;
		     number++)
			row_format((unsigned char *)page.data + (row_offset(table, number) - start),
				   number, 0);
		bp_put(&page);
	}
	if (stop_signal)
		return 1;
	return bp_sync(bank->tables[table]) < 0 ? pool_error() : 0;
}

static_assert(TABLE_COUNT < WAL_MAX_FILES, "the tables and the history");
static_assert(sizeof(struct history_record) <= WAL_CHANGE_BYTES, "a record is one change");

static int open_log(struct bank *bank, bp_pool *pool, const char *path, unsigned flags)
{
	struct wal *wal = &bank->wal;

	*wal = (struct wal){.file_count = TABLE_COUNT + 1, .page_size = bank->page_size};
	for (int table = 0; table < TABLE_COUNT; table++)
		wal->files[table] = bank->tables[table];
	wal->files[HISTORY] = bank->history;
	return bp_open(pool, path, BP_RDWR | flags, &wal->log) < 0 ? pool_error() : 0;
}

/* Creates the log of a bank whose other files are open and filled. A failure leaves no log. */
static int durable_create(struct bank *bank, bp_pool *pool, const char *path, uint64_t log_bytes)
{
	if (open_log(bank, pool, path, BP_CREATE | BP_EXCL))
		return 1;
	if (wal_format(&bank->wal, log_bytes) == 0)
		return 0;
	pool_error();
	if (bp_unlink(pool, path) < 0)
		pool_error();
	return 1;
}

/*
 * Brings the ledger up to date after recovery. The ledger is never synced, so a power loss may
 * leave it behind the history, and a page that it gives to a worker may be gone. Its counts are
 * never lowered: the audit must find what the history lacks.
 */
static int update_ledger(struct bank *bank)
{
	struct ledger_entry *entries = bank->ledger.file->entries;
	struct history_record block[BLOCK_BYTES / sizeof(struct history_record)];
	ssize_t got;

	for (uint64_t offset = 0; (got = bp_pread(bank->history, block, BLOCK_BYTES, offset)) > 0;
	     offset += BLOCK_BYTES)
		for (size_t i = 0; i < (size_t)got / sizeof(block[0]); i++)
			if (block[i].worker < MAX_WORKERS &&
			    block[i].sequence == entries[block[i].worker].acknowledged + 1)
				entries[block[i].worker].acknowledged = block[i].sequence;
	for (uint32_t worker = 0; worker < MAX_WORKERS && got == 0; worker++)
		if (entries[worker].extent)
			entries[worker].extent = 0;
	return (int)got;
}

/* Opens the log, and recovers unless another process is using the bank. */
static int durable_open(struct bank *bank, bp_pool *pool, const char *path)
{
	bool first;

	if (ledger_enter(&bank->ledger, &first) || open_log(bank, pool, path, 0))
		return 1;

	int err = wal_open(&bank->wal);

	bank->synced = bank->wal.log;
	if (err == 0 && first)
		err = wal_recover(&bank->wal);
	if (err == 0 && first)
		err = update_ledger(bank);
	if (err == -EUCLEAN)
		return cli_error("%s is damaged, or is not a bank's log", path);
	return err < 0 ? pool_error() : ledger_admit(&bank->ledger);
}

/* The opens have recovered the files, which leaves only the ledger to bring up to date. */
static int journaled_open(struct bank *bank)
{
	bool first;

	bank->synced = bank->history;
	if (ledger_enter(&bank->ledger, &first))
		return 1;
	/* The sync stores the commits of dead workers before they count as acknowledged. */
	if (first && (bp_sync(bank->synced) < 0 || update_ledger(bank) < 0))
		return pool_error();
	return ledger_admit(&bank->ledger);
}

bool bank_exists(const char *dir)
{
	char path[PATH_MAX];

	return !path_join(path, dir, LEDGER_NAME) && access(path, F_OK) == 0;
}

int bank_create(bp_pool *pool, const char *dir, uint32_t scale)
{
	return bank_create_as(pool, dir, scale, DURABLE_NOT, 0);
}

int bank_create_as(bp_pool *pool, const char *dir, uint32_t scale, enum durability durable,
		   uint64_t log_bytes)
{
	struct bank bank = {.page_size = bp_page_size(pool), .scale = scale};
	char path[PATH_MAX];
	int made = 0;

	if (bank_exists(dir))
		return cli_error("there is a bank in %s already", dir);
	while (made < FILE_COUNT && !open_file(&bank, pool, dir, made, BP_CREATE | BP_EXCL))
		made++;

	int failed = made < FILE_COUNT;

	for (int table = 0; table < TABLE_COUNT && !failed; table++)
		failed = fill_table(&bank, table);
	if (!failed && durable == DURABLE_BY_LOG) {
		failed = file_path(path, dir, LOG_INDEX) ||
			 durable_create(&bank, pool, path, log_bytes);
		made += !failed;
	}
	/* The ledger is created last, since its presence says that the bank is complete. */
	if (!failed)
		failed = ledger_create(dir, scale, durable);
	while (failed && made-- > 0)
		if (!file_path(path, dir, made) && bp_unlink(pool, path) < 0)
			pool_error();
	return bank_close(&bank) || failed;
}

int bank_open(struct bank *bank, bp_pool *pool, const char *dir, uint32_t worker)
{
	char path[PATH_MAX];

	*bank = (struct bank){.page_size = bp_page_size(pool)};
	if (ledger_open(&bank->ledger, dir, worker))
		return 1;
	bank->scale = bank->ledger.file->scale;

	bool journaled = bank->ledger.file->durable == DURABLE_BY_JOURNAL;

	for (int index = 0; index < FILE_COUNT; index++)
		if (open_file(bank, pool, dir, index, journaled ? BP_DURABLE : 0))
			return 1;
	if (journaled)
		return journaled_open(bank);
	return bank->ledger.file->durable &&
	       (file_path(path, dir, LOG_INDEX) || durable_open(bank, pool, path));
}

static int close_file(bp_file *file)
{
	return file && bp_close(file) < 0 ? pool_error() : 0;
}

int bank_close(struct bank *bank)
{
	int failed = close_file(bank->history);

	for (int table = 0; table < TABLE_COUNT; table++)
		failed |= close_file(bank->tables[table]);
	failed |= close_file(bank->wal.log);
	ledger_close(&bank->ledger);
	*bank = (struct bank){0};
	return failed;
}
