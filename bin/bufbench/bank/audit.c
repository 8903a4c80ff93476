/* Checks that an idle bank holds exactly the transactions that were committed. */
#include "audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bin/bufbench/random.h"
#include "bin/common/cli.h"

#define PROBLEMS_SHOWN 5 /* The limit for each kind of problem. */
#define BLOCK_RECORDS (BLOCK_BYTES / sizeof(struct history_record))

/* These sums are computed from the history alone. */
struct history_sums {
	int64_t *balances[TABLE_COUNT];
	uint64_t last[MAX_WORKERS];  /* Each worker's latest sequence number. */
	uint64_t found[MAX_WORKERS]; /* How many of its acknowledged transactions are there. */
};

/* Bytes past the file's end read as zeros, which no valid row is. */
static int read_block(bp_file *file, void *block, uint64_t offset)
{
	memset(block, 0, BLOCK_BYTES);
	if (stop_signal)
		return 1;
	return bp_pread(file, block, BLOCK_BYTES, offset) < 0 ? pool_error() : 0;
}

static bool add_record(struct history_sums *sums, const struct bank *bank,
		       const struct history_record *record)
{
	uint32_t worker = record->worker;

	if (worker >= MAX_WORKERS || record->delta < INT16_MIN || record->delta > INT16_MAX)
		return false;
	for (int table = 0; table < TABLE_COUNT; table++)
		if (record->rows[table] >= bank_rows(bank, table))
			return false;

	uint64_t acknowledged = bank->ledger.file->entries[worker].acknowledged;

	/* A worker that was killed may have committed one more than it acknowledged. */
	if (record->sequence <= sums->last[worker] || record->sequence > acknowledged + 1)
		return false;
	sums->last[worker] = record->sequence;
	sums->found[worker] += record->sequence <= acknowledged;
	for (int table = 0; table < TABLE_COUNT; table++)
		sums->balances[table][record->rows[table]] += record->delta;
	return true;
}

static int read_history(struct audit *audit, struct history_sums *sums, struct bank *bank)
{
	static const struct history_record unused;
	struct history_record block[BLOCK_RECORDS];
	int64_t size = bp_size(bank->history);

	if (size < 0)
		return pool_error();
	for (uint64_t offset = 0; offset < (uint64_t)size; offset += BLOCK_BYTES) {
		if (read_block(bank->history, block, offset))
			return 1;
		for (size_t i = 0; i < BLOCK_RECORDS; i++) {
			if (memcmp(&block[i], &unused, sizeof(unused)) == 0)
				continue;
			if (add_record(sums, bank, &block[i])) {
				audit->records++;
				audit->history_total += block[i].delta;
			} else if (audit->bad_records++ < PROBLEMS_SHOWN) {
				cli_warn("history: bad record at byte %" PRIu64,
					 offset + i * sizeof(unused));
			}
		}
	}
	return 0;
}

static void count_lost(struct audit *audit, const struct history_sums *sums,
		       const struct bank *bank)
{
	unsigned shown = 0;

	for (uint32_t worker = 0; worker < MAX_WORKERS; worker++) {
		uint64_t acknowledged = bank->ledger.file->entries[worker].acknowledged;
		uint64_t lost = acknowledged - sums->found[worker];

		audit->acknowledged += acknowledged;
		audit->lost += lost;
		if (lost && shown++ < PROBLEMS_SHOWN)
			cli_warn("history: %" PRIu64 " of worker %u's %" PRIu64
				 " acknowledged transactions are lost",
				 lost, worker, acknowledged);
	}
}

static void check_row(struct audit *audit, enum bank_table table, uint32_t number,
		      const unsigned char *row, int64_t expected)
{
	const char *name = bank_layouts[table].name;
	unsigned char model[ROW_BYTES];
	int64_t balance;

	memcpy(&balance, row, sizeof(balance));
	/* The sum is unsigned, since damaged balances may overflow. */
	audit->totals[table] = (int64_t)((uint64_t)audit->totals[table] + (uint64_t)balance);
	row_format(model, number, balance);

	bool intact = memcmp(row, model, ROW_BYTES) == 0;

	if ((intact && balance == expected) || audit->bad_rows++ >= PROBLEMS_SHOWN)
		return;
	if (intact)
		cli_warn("%s: row %u holds %" PRId64 ", but its history adds up to %" PRId64, name,
			 number, balance, expected);
	else
		cli_warn("%s: row %u is missing or damaged", name, number);
}

static int check_table(struct audit *audit, const struct history_sums *sums, struct bank *bank,
		       enum bank_table table)
{
	unsigned char block[BLOCK_BYTES];

	for (uint32_t number = 0; number < bank_rows(bank, table); number++) {
		uint64_t offset = row_offset(table, number);

		if (offset % BLOCK_BYTES == 0 && read_block(bank->tables[table], block, offset))
			return 1;
		check_row(audit, table, number, block + offset % BLOCK_BYTES,
			  sums->balances[table][number]);
	}
	return 0;
}

int audit_run(struct audit *audit, struct bank *bank)
{
	struct history_sums sums = {0};
	int failed = 0;

	*audit = (struct audit){0};
	for (int table = 0; table < TABLE_COUNT && !failed; table++) {
		sums.balances[table] = calloc(bank_rows(bank, table), sizeof(int64_t));
		if (!sums.balances[table]) {
			cli_warn("out of memory for an audit at scale %u", bank->scale);
			failed = 1;
		}
	}
	if (!failed)
		failed = read_history(audit, &sums, bank);
	if (!failed)
		count_lost(audit, &sums, bank);
	for (int table = 0; table < TABLE_COUNT; table++) {
		if (!failed)
			failed = check_table(audit, &sums, bank, table);
		free(sums.balances[table]);
	}
	return failed;
}

/* The totals need no test of their own: they agree if every row does. */
bool audit_passed(const struct audit *audit)
{
	return !audit->lost && !audit->bad_records && !audit->bad_rows;
}

void audit_describe(const struct audit *audit, struct table *record)
{
	char key[FORMAT_MAX];

	record_add_number(record, "acknowledged", COLUMN_NUMBER, audit->acknowledged);
	record_add_number(record, "history_records", COLUMN_NUMBER, audit->records);
	for (int table = 0; table < TABLE_COUNT; table++) {
		snprintf(key, sizeof(key), "%s_total", bank_layouts[table].name);
		record_add_real(record, key, (double)audit->totals[table], 0);
	}
	record_add_real(record, "history_total", (double)audit->history_total, 0);
	record_add_number(record, "lost_transactions", COLUMN_NUMBER, audit->lost);
	record_add_number(record, "bad_records", COLUMN_NUMBER, audit->bad_records);
	record_add_number(record, "bad_rows", COLUMN_NUMBER, audit->bad_rows);
	record_add_text(record, "audit", audit_passed(audit) ? "passed" : "failed");
}
