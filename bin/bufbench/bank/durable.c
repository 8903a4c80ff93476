#include "durable.h"

#include <errno.h>

#include "bin/bufbench/scratch.h"
#include "bin/common/cli.h"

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

int durable_create(struct bank *bank, bp_pool *pool, const char *path, uint64_t log_bytes)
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
 * The ledger is never synced, so a power loss may leave it behind the history; and a page that it
 * gives to a worker may be gone. It is never lowered: what the history lacks is the audit's to
 * find.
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

int durable_open(struct bank *bank, bp_pool *pool, const char *path)
{
	bool first;

	if (ledger_enter(&bank->ledger, &first) || open_log(bank, pool, path, 0))
		return 1;

	int err = wal_open(&bank->wal);

	if (err == 0 && first)
		err = wal_recover(&bank->wal);
	if (err == 0 && first)
		err = update_ledger(bank);
	if (err == -EUCLEAN)
		return cli_error("%s is damaged, or is not a bank's log", path);
	return err < 0 ? pool_error() : ledger_admit(&bank->ledger);
}
