/* Runs the transactions of one client of the bank. */
#include "worker.h"

#include <errno.h>
#include <string.h>

#include "bin/bufbench/random.h"
#include "bin/common/cli.h"

#define MAX_DELTA 5000
#define LOCAL_PERCENT 85 /* Of the accounts that a teller serves, those of its own branch. */
#define RECORD_BYTES sizeof(struct history_record)
#define MAX_BACKOFF_NS (100 * NS_PER_MS)

struct worker {
	struct bank *bank;
	struct ledger_entry *entry;
	uint64_t random;
	uint64_t history_next; /* The free bytes of its page of history. */
	uint64_t history_end;
};

/* The pages that a transaction holds. */
struct transaction {
	bp_page pages[TABLE_COUNT + 1];
	bp_page *held[TABLE_COUNT + 1];
	struct wal_change changes[TABLE_COUNT + 1];
	size_t count;
};

/* Below, an int result is 0 or the library's negative errno. */

/*
 * An extent is one word, so that a kill cannot tear it. It is an offset, with the number of blocks
 * in its low bits.
 */
static void set_extent(struct worker *worker, uint64_t extent)
{
	worker->entry->extent = extent;
	worker->history_next = extent - extent % BLOCK_BYTES;
	worker->history_end = worker->history_next + extent % BLOCK_BYTES * BLOCK_BYTES;
}

static int extend_history(struct worker *worker)
{
	size_t page_size = worker->bank->page_size;
	bp_page page;
	int err = bp_append(worker->bank->history, &page);

	if (err < 0)
		return err;

	uint64_t offset = page.number * page_size;

	err = bp_put(&page);
	if (err == 0)
		set_extent(worker, offset + page_size / BLOCK_BYTES);
	return err;
}

/* In a durable bank, the client hears of nothing that a power loss could take back. */
static int acknowledge(struct worker *worker, uint64_t sequence)
{
	bp_file *synced = worker->bank->synced;
	int err = synced ? bp_sync(synced) : 0;

	if (err == 0)
		atomic_store_explicit(&worker->entry->acknowledged, sequence, memory_order_release);
	return err;
}

/*
 * Finds where the previous worker of this number left off. That worker may have died between a
 * commit and its acknowledgement; any other disagreement is left for the audit to find.
 */
static int resume(struct worker *worker)
{
	for (; worker->history_next < worker->history_end; worker->history_next += RECORD_BYTES) {
		struct history_record record = {0};
		ssize_t got = bp_pread(worker->bank->history, &record, sizeof(record),
				       worker->history_next);

		if (got < 0)
			return (int)got;
		if (record.sequence == 0)
			break;
		if (record.sequence != worker->entry->acknowledged + 1)
			continue;

		int err = acknowledge(worker, record.sequence);

		if (err < 0)
			return err;
	}
	return 0;
}

/* Adds the page of these bytes to the transaction, and points at them. */
static int edit(struct transaction *transaction, struct bank *bank, uint32_t index, uint64_t offset,
		uint32_t length, void **bytes)
{
	bp_file *file = index == HISTORY ? bank->history : bank->tables[index];
	size_t page_size = bank->page_size;
	bp_page *page = &transaction->pages[transaction->count];
	int err = bp_get(file, offset / page_size, BP_EDIT, page);

	if (err < 0)
		return err;
	transaction->changes[transaction->count] =
		(struct wal_change){page, index, (uint32_t)(offset % page_size), length};
	transaction->held[transaction->count++] = page;
	*bytes = (char *)page->data + offset % page_size;
	return bp_edit(page, offset % page_size, length);
}

static int apply(struct worker *worker, struct transaction *transaction,
		 const struct history_record *record)
{
	struct bank *bank = worker->bank;
	void *bytes;
	int err = edit(transaction, bank, HISTORY, worker->history_next, sizeof(*record), &bytes);

	if (err < 0)
		return err;
	memcpy(bytes, record, sizeof(*record));

	for (int table = 0; table < TABLE_COUNT; table++) {
		uint64_t balance; /* Unsigned, since a damaged one may overflow. */

		err = edit(transaction, bank, table, row_offset(table, record->rows[table]),
			   sizeof(balance), &bytes);
		if (err < 0)
			return err;
		memcpy(&balance, bytes, sizeof(balance));
		balance += (uint64_t)record->delta;
		memcpy(bytes, &balance, sizeof(balance));
	}
	return 0;
}

static int commit(struct worker *worker, const struct history_record *record)
{
	struct transaction transaction = {.count = 0};
	struct wal *wal = &worker->bank->wal;
	int err = wal->checkpoint_due ? wal_checkpoint(wal) : 0;

	if (err == 0 && worker->history_next == worker->history_end)
		err = extend_history(worker);
	if (err == 0)
		err = apply(worker, &transaction, record);
	if (err == 0 && wal->log)
		err = wal_commit(wal, transaction.changes, transaction.count);
	if (err < 0) {
		bp_undo_all(transaction.held, transaction.count);
		return err;
	}
	/* A put that fails has undone the pages itself. */
	if (!wal->log && (err = bp_put_all(transaction.held, transaction.count)) < 0)
		return err;
	worker->history_next += RECORD_BYTES;
	return acknowledge(worker, record->sequence);
}

static struct history_record choose(struct worker *worker, const struct worker_plan *plan)
{
	struct history_record record = {.sequence = worker->entry->acknowledged + 1,
					.worker = plan->number};
	/* The same seed gives the same transactions, whoever was killed meanwhile. */
	uint64_t random = hash64(hash64(plan->seed + hash64(plan->number)) + record.sequence);
	uint64_t per_branch = bank_layouts[ACCOUNTS].rows_per_branch;
	uint64_t teller = random_below(&random, bank_rows(worker->bank, TELLERS));
	uint64_t branch = teller / bank_layouts[TELLERS].rows_per_branch;
	bool local = random_below(&random, 100) < LOCAL_PERCENT;
	uint64_t home = local ? branch : random_below(&random, worker->bank->scale);

	record.rows[ACCOUNTS] = (uint32_t)(home * per_branch + random_below(&random, per_branch));
	record.rows[TELLERS] = (uint32_t)teller;
	record.rows[BRANCHES] = (uint32_t)branch;
	/* The delta is never 0, so that every lost update shows. */
	record.delta = (int64_t)random_below(&random, MAX_DELTA) + 1;
	if (random_below(&random, 2))
		record.delta = -record.delta;
	return record;
}

/*
 * Many workers together can hold every buffer of a small pool; each then retries after a random
 * delay.
 */
static bool back_off(struct worker *worker, int err, uint64_t *limit_ns)
{
	if (err != -ENOBUFS)
		return false;
	*limit_ns = *limit_ns < MAX_BACKOFF_NS ? *limit_ns * 2 + NS_PER_MS : *limit_ns;
	sleep_until(now_ns() + random_below(&worker->random, *limit_ns));
	return !stop_signal;
}

static int transact(struct worker *worker, const struct worker_plan *plan)
{
	struct history_record record = choose(worker, plan);
	uint64_t backoff_ns = 0;
	int err;

	do
		err = commit(worker, &record);
	while (back_off(worker, err, &backoff_ns));
	return err;
}

int worker_run(struct bank *bank, const struct worker_plan *plan)
{
	struct worker worker = {.bank = bank,
				.entry = &bank->ledger.file->entries[plan->number],
				.random = random_seed()};
	uint64_t backoff_ns = 0;
	int err;

	set_extent(&worker, worker.entry->extent);
	do
		err = resume(&worker);
	while (back_off(&worker, err, &backoff_ns));

	/* Under a rate, latency counts from when a transaction was due, so that a stall shows. */
	uint64_t now = now_ns();
	uint64_t due = now;

	while (err == 0 && worker.entry->acknowledged < plan->last_sequence) {
		due = plan->gap_ns > 0 ? due + random_gap(&worker.random, plan->gap_ns) : now;
		if (due > now)
			sleep_until(due < plan->end_ns ? due : plan->end_ns);
		if (stop_signal || due >= plan->end_ns || now >= plan->end_ns)
			break;
		err = transact(&worker, plan);
		now = now_ns();
		if (err == 0 && plan->latency)
			latency_add(plan->latency, now - due);
		if (err == 0 && plan->on_commit)
			plan->on_commit(plan->number, now, plan->arg);
	}
	return err < 0 && err != -ENOBUFS ? pool_error() : 0;
}
