/* The experiments that measure how the bank's pages get written: challenge, writer. */
#include "bin/bufbench/bank/driver.h"
#include "bin/bufbench/bgwriter_thread.h"
#include "harness.h"

#define CLIENTS 4
#define CHALLENGE_SCALE 20
#define WRITER_SCALE 8

static int make_bank(struct harness *harness, uint32_t scale)
{
	return fixture_open(harness, harness->fixtures, 1024, NULL) ||
	       bank_create(harness->fixtures->pool, harness->dir, harness->quick ? 1 : scale);
}

/* Opens the accounts for the trial's kind of I/O, and fills the pool with them. */
static int warm_accounts(struct harness *harness, const struct trial *trial, struct bank *bank)
{
	bp_file **accounts = &bank->tables[ACCOUNTS];
	uint64_t pages = (uint64_t)bp_size(*accounts) / PAGE_BYTES;
	uint64_t buffers = (uint64_t)FIGURE(trial, size_bytes) / PAGE_BYTES;
	int failed = cli_status(bp_close(*accounts));

	*accounts = NULL;
	return failed ||
	       fixture_file(harness->fixtures, harness->dir, bank_layouts[ACCOUNTS].name,
			    BP_RDWR | trial_io(trial), accounts) ||
	       cli_status(bp_prefetch(*accounts, 0, pages < buffers ? pages : buffers));
}

static int measure(struct harness *harness, struct trial *trial, struct bank *bank,
		   struct driver_plan plan)
{
	bp_pool *pool = harness->fixtures->pool;
	uint64_t buffers = (uint64_t)FIGURE(trial, size_bytes) / PAGE_BYTES;
	/* The warm-up is long enough to leave a small pool as dirty as it will get. */
	struct driver_plan warming = {.workers = CLIENTS,
				      .seed = 1,
				      .rate = plan.rate,
				      .transactions = (buffers < 8192 ? buffers : 8192) / 2};
	struct driver_result result;

	if (driver_run(&result, pool, bank, &warming) || trial_begin(trial, pool) ||
	    driver_run(&result, pool, bank, &plan) || trial_end(trial, pool))
		return 1;

	double transactions = (double)result.transactions;

	FIGURE(trial, transactions) = transactions;
	FIGURE(trial, tps) = transactions * (double)NS_PER_S / (double)result.elapsed_ns;
	FIGURE(trial, writes_per_transaction) = FIGURE(trial, writes) / transactions;
	FIGURE(trial, backend_percent) =
		100 * FIGURE(trial, buffers_backend) / FIGURE(trial, writes);
	return 0;
}

/* A trial with a base runs at half the rate that its base just reached. */
static int run(struct harness *harness, struct trial *trial)
{
	struct driver_plan plan = {.workers = CLIENTS,
				   .seed = 2,
				   .transactions = harness->quick ? 500 : 0,
				   .duration_ns = harness->quick ? 0 : 500 * NS_PER_MS,
				   .rate = trial->base ? (uint64_t)FIGURE(trial->base, tps) / 2 + 1
						       : 0};
	struct bgwriter_thread bgwriter = {0};
	struct bank bank = {0};
	int failed = fixture_open(harness, harness->fixtures,
				  (uint64_t)FIGURE(trial, size_bytes) / PAGE_BYTES, NULL) ||
		     bank_open(&bank, harness->fixtures->pool, harness->dir, ALL_WORKERS) ||
		     warm_accounts(harness, trial, &bank) ||
		     (FIGURE(trial, bgwriter) > 0 &&
		      bgwriter_thread_start(&bgwriter, &harness->fixtures->scratch)) ||
		     measure(harness, trial, &bank, plan);

	failed |= bgwriter_thread_stop(&bgwriter);
	return bank_close(&bank) || failed;
}

static int plan_challenge(struct harness *harness)
{
	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (uint64_t mib = 32; mib <= 512; mib *= 16) {
			struct trial *trial = trial_add(harness, direct);
			uint64_t buffers =
				mib * MIB / PAGE_BYTES / (harness->quick ? CHALLENGE_SCALE : 1);

			FIGURE(trial, size_bytes) = (double)(buffers * PAGE_BYTES);
			FIGURE(trial, bgwriter) = true;
		}
	}
	return make_bank(harness, CHALLENGE_SCALE);
}

static int plan_writer(struct harness *harness)
{
	uint32_t rows =
		(harness->quick ? 1 : WRITER_SCALE) * bank_layouts[ACCOUNTS].rows_per_branch;
	uint64_t buffers = row_offset(ACCOUNTS, rows) / PAGE_BYTES / 4;

	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (int i = 0; i < 3; i++) {
			struct trial *trial = trial_add(harness, direct);

			trial->base = i ? trial - i : NULL;
			LABEL(trial, method) = i ? "half-rate" : "top-rate";
			FIGURE(trial, size_bytes) = (double)(buffers * PAGE_BYTES);
			FIGURE(trial, bgwriter) = i < 2;
		}
	}
	return make_bank(harness, WRITER_SCALE);
}

static const struct part challenge = {
	{"pools", "four clients of the bank, with a background writer and no checkpoint",
	 "size_bytes,direct,transactions,tps,checkpoints_timed,checkpoints_req,buffers_checkpoint,"
	 "buffers_clean,maxwritten_clean,buffers_backend,buffers_backend_fsync,buffers_alloc,"
	 "writes_per_transaction",
	 FIG_tps},
	3,
	plan_challenge,
	run,
};

static const struct part writer = {
	{"share", "four clients of a bank four times the pool",
	 "direct,method,bgwriter,tps,writes,buffers_clean,maxwritten_clean,buffers_backend,"
	 "backend_percent",
	 FIG_backend_percent},
	3,
	plan_writer,
	run,
};

const struct part *const challenge_parts[] = {&challenge, NULL};
const struct part *const writer_parts[] = {&writer, NULL};
