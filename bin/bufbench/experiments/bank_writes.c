/* The experiments on the bank: who writes its pages, and how often? */
#include "bin/bufbench/bank/driver.h"
#include "bin/bufbench/bgwriter_thread.h"
#include "harness.h"

#define CLIENTS 4
#define CHALLENGE_SCALE 20
#define WRITER_SCALE 8

static int make_bank(struct lab *lab, uint32_t scale)
{
	return rig_open(lab, lab->rigs, 1024, NULL) ||
	       bank_create(lab->rigs->pool, lab->dir, lab->quick ? 1 : scale);
}

/* Opens the accounts for the trial's kind of I/O, and fills the pool with them. */
static int warm_accounts(struct lab *lab, const struct trial *trial, struct bank *bank)
{
	bp_file **accounts = &bank->tables[ACCOUNTS];
	uint64_t pages = (uint64_t)bp_size(*accounts) / LAB_PAGE;
	uint64_t buffers = (uint64_t)FIGURE(trial, size_bytes) / LAB_PAGE;
	int failed = cli_status(bp_close(*accounts));

	*accounts = NULL;
	return failed ||
	       rig_file(lab->rigs, lab->dir, bank_layouts[ACCOUNTS].name, BP_RDWR | trial_io(trial),
			accounts) ||
	       cli_status(bp_prefetch(*accounts, 0, pages < buffers ? pages : buffers));
}

static int measure(struct lab *lab, struct trial *trial, struct bank *bank, struct load_plan plan)
{
	bp_pool *pool = lab->rigs->pool;
	uint64_t buffers = (uint64_t)FIGURE(trial, size_bytes) / LAB_PAGE;
	/* Enough to leave a small pool as dirty as it will get. */
	struct load_plan warming = {.workers = CLIENTS,
				    .seed = 1,
				    .rate = plan.rate,
				    .transactions = (buffers < 8192 ? buffers : 8192) / 2};
	struct load_result result;

	if (load_run(&result, pool, bank, &warming) || trial_begin(trial, pool) ||
	    load_run(&result, pool, bank, &plan) || trial_end(trial, pool))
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
static int run(struct lab *lab, struct trial *trial)
{
	struct load_plan plan = {.workers = CLIENTS,
				 .seed = 2,
				 .transactions = lab->quick ? 500 : 0,
				 .duration_ns = lab->quick ? 0 : 500 * NS_PER_MS,
				 .rate = trial->base ? (uint64_t)FIGURE(trial->base, tps) / 2 + 1
						     : 0};
	struct cleaner cleaner = {0};
	struct bank bank = {0};
	int failed =
		rig_open(lab, lab->rigs, (uint64_t)FIGURE(trial, size_bytes) / LAB_PAGE, NULL) ||
		bank_open(&bank, lab->rigs->pool, lab->dir, ALL_WORKERS) ||
		warm_accounts(lab, trial, &bank) ||
		(FIGURE(trial, bgwriter) > 0 && cleaner_start(&cleaner, &lab->rigs->scratch)) ||
		measure(lab, trial, &bank, plan);

	failed |= cleaner_stop(&cleaner);
	return bank_close(&bank) || failed;
}

static int plan_challenge(struct lab *lab)
{
	for (int direct = 0; direct < lab->io_kinds; direct++) {
		for (uint64_t mib = 32; mib <= 512; mib *= 16) {
			struct trial *trial = trial_add(lab, direct);
			uint64_t buffers =
				mib * MIB / LAB_PAGE / (lab->quick ? CHALLENGE_SCALE : 1);

			FIGURE(trial, size_bytes) = (double)(buffers * LAB_PAGE);
			FIGURE(trial, bgwriter) = true;
		}
	}
	return make_bank(lab, CHALLENGE_SCALE);
}

static int plan_writer(struct lab *lab)
{
	uint32_t rows = (lab->quick ? 1 : WRITER_SCALE) * bank_layouts[ACCOUNTS].rows_per_branch;
	uint64_t buffers = row_offset(ACCOUNTS, rows) / LAB_PAGE / 4;

	for (int direct = 0; direct < lab->io_kinds; direct++) {
		for (int i = 0; i < 3; i++) {
			struct trial *trial = trial_add(lab, direct);

			trial->base = i ? trial - i : NULL;
			LABEL(trial, method) = i ? "half-rate" : "top-rate";
			FIGURE(trial, size_bytes) = (double)(buffers * LAB_PAGE);
			FIGURE(trial, bgwriter) = i < 2;
		}
	}
	return make_bank(lab, WRITER_SCALE);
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
