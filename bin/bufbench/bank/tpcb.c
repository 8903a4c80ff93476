/* Turns the command line of bufbench tpcb or chaos into steps on a bank. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit.h"
#include "bin/bufbench/random.h"
#include "bin/bufbench/scratch_dir.h"
#include "bin/bufbench/scratch_pool.h"
#include "bin/common/cli.h"
#include "chaos.h"
#include "driver.h"
#include "tpcb.h"

#define DEFAULT_SIZE (UINT64_C(32) << 20)
#define CHAOS_SIZE (UINT64_C(1) << 20) /* A tenth of a branch. */
#define CHAOS_TIER (UINT64_C(1) << 20)
#define DEFAULT_LOG_SIZE (UINT64_C(4) << 20)
#define DEFAULT_WORKERS 4
#define DEFAULT_DURATION_NS (10 * NS_PER_S)
#define MAX_DURATION_US (NEVER / 2 / NS_PER_US)
#define AUDIT_TIMEOUT_MS 60000
#define SPARE_THREADS 1024

static const char help[] =
	"Usage: bufbench tpcb [NAME] [OPTION...]\n"
	"       bufbench tpcb [NAME] --dir DIR --init | --worker | --audit\n"
	"\n"
	"Runs a bank in many processes and audits it, in the pool NAME, or $BUFPOOL_NAME,\n"
	"or a private one.\n"
	"\n"
	"  --workers N            processes (4)\n"
	"  --duration DURATION    how long to run (10s)\n"
	"  --transactions N       end each worker after so many\n"
	"  --rate N               aim at N transactions a second in all\n"
	"  --kill-every DURATION  kill a random worker this often\n"
	"  --seed N               repeat the transactions of an earlier run\n"
	"  --scale N              branches, of 100,000 accounts each (1)\n"
	"  --journal              open the bank with BP_DURABLE, and sync every commit\n"
	"  --durable              give it a log of its own instead, and sync that\n"
	"  --log-size SIZE        the size of that log (4M)\n"
	"  --dir DIR              use the bank in DIR, or else put a temporary one there\n"
	"  --size SIZE            use a private pool of this size (32M)\n"
	"  --page-size SIZE       its page size (8K)\n"
	"  --policy POLICY        its replacement policy\n"
	"  --progress DURATION    between progress lines; 0 for none (1s; 0 with --json)\n"
	"  --json                 print the result as JSON\n"
	"\n"
	"Single steps:\n"
	"  --init                 make a bank in DIR, and keep it\n"
	"  --worker               be worker $BUFPOOL_WORKER until SIGTERM\n"
	"  --audit                check the bank\n";

static const char chaos_help[] =
	"Usage: bufbench chaos [OPTION...]\n"
	"\n"
	"Runs the bank of 'bufbench tpcb' in a small private pool, kills and stops its\n"
	"workers, a background writer and a resizer at random, then audits it and checks\n"
	"the pool.\n"
	"\n"
	"  --kills N              end after so many kills\n"
	"  --duration DURATION    end after this time (10s, unless --kills is given)\n"
	"  --workers N            processes, beside the writer and the resizer (4)\n"
	"  --seed N               for the transactions and the blows\n"
	"  --scale N              branches, of 100,000 accounts each (1)\n"
	"  --dir DIR              use the bank in DIR, or else put a temporary one there\n"
	"  --size SIZE            the pool's size at the start (1M)\n"
	"  --compress SIZE        its compressed tier; 0 for none (1M)\n"
	"  --page-size SIZE       its page size (8K)\n"
	"  --policy POLICY        its replacement policy\n"
	"  --json                 print the result as JSON\n";

enum key {
	/* The first four are also the steps. */
	KEY_RUN,
	KEY_INIT,
	KEY_WORKER,
	KEY_AUDIT,
	KEY_COMPRESS,
	KEY_DIR,
	KEY_DURABLE,
	KEY_DURATION,
	KEY_JOURNAL,
	KEY_JSON,
	KEY_KILL_EVERY,
	KEY_KILLS,
	KEY_LOG_SIZE,
	KEY_PAGE_SIZE,
	KEY_POLICY,
	KEY_PROGRESS,
	KEY_RATE,
	KEY_SCALE,
	KEY_SEED,
	KEY_SIZE,
	KEY_TRANSACTIONS,
	KEY_WORKERS
};

#define BIT(key) (1U << (key))
#define PRIVATE_POOL_KEYS (BIT(KEY_SIZE) | BIT(KEY_PAGE_SIZE) | BIT(KEY_POLICY))

/* These options end the tables of both commands. */
/* clang-format off */
#define BANK_OPTIONS \
	{"dir", required_argument, NULL, KEY_DIR}, \
	{"duration", required_argument, NULL, KEY_DURATION}, \
	{"json", no_argument, NULL, KEY_JSON}, \
	{"page-size", required_argument, NULL, KEY_PAGE_SIZE}, \
	{"policy", required_argument, NULL, KEY_POLICY}, \
	{"scale", required_argument, NULL, KEY_SCALE}, \
	{"seed", required_argument, NULL, KEY_SEED}, \
	{"size", required_argument, NULL, KEY_SIZE}, \
	{"workers", required_argument, NULL, KEY_WORKERS}, \
	{"help", no_argument, NULL, 'h'}, \
	{0}
/* clang-format on */

static const struct option options[] = {
	{"init", no_argument, NULL, KEY_INIT},
	{"worker", no_argument, NULL, KEY_WORKER},
	{"audit", no_argument, NULL, KEY_AUDIT},
	{"durable", no_argument, NULL, KEY_DURABLE},
	{"journal", no_argument, NULL, KEY_JOURNAL},
	{"kill-every", required_argument, NULL, KEY_KILL_EVERY},
	{"log-size", required_argument, NULL, KEY_LOG_SIZE},
	{"progress", required_argument, NULL, KEY_PROGRESS},
	{"rate", required_argument, NULL, KEY_RATE},
	{"transactions", required_argument, NULL, KEY_TRANSACTIONS},
	BANK_OPTIONS,
};

static const struct option chaos_options[] = {
	{"compress", required_argument, NULL, KEY_COMPRESS},
	{"kills", required_argument, NULL, KEY_KILLS},
	BANK_OPTIONS,
};

struct tpcb {
	bool chaos;
	enum key step;
	unsigned given; /* A BIT() for each option. */
	const char *pool_name;
	const char *dir;
	uint64_t scale;
	uint64_t worker;
	enum durability durable;
	uint64_t log_bytes; /* 0 without --durable. */
	struct bp_config config;
	struct driver_plan plan;
};

static int open_bank(const struct tpcb *tpcb, struct bank *bank, bp_pool *pool, const char *dir,
		     uint32_t worker)
{
	if (bank_open(bank, pool, dir, worker))
		return EXIT_FAILURE;
	if (tpcb->log_bytes && !bank->wal.log)
		return cli_error("the bank in %s has no log; make one with --init --durable", dir);
	if (tpcb->durable == DURABLE_BY_JOURNAL && bank->ledger.file->durable != tpcb->durable)
		return cli_error("the bank in %s has no journal; make one with --init --journal",
				 dir);
	if ((tpcb->given & BIT(KEY_LOG_SIZE)) &&
	    (uint64_t)bp_size(bank->wal.log) != tpcb->log_bytes)
		return cli_error("the bank in %s has a log of another size; leave out --log-size",
				 dir);
	return EXIT_SUCCESS;
}

static int audit_and_print(const struct tpcb *tpcb, bp_pool *pool, struct bank *bank,
			   struct table *record)
{
	struct audit audit;

	/* No worker is left, so a page that stays locked is a fault to report. */
	if (bp_set_timeout(pool, AUDIT_TIMEOUT_MS) < 0)
		return pool_error();

	int unsound = tpcb->chaos && chaos_check(pool, record);

	if (audit_run(&audit, bank))
		return EXIT_FAILURE;
	record_add_number(record, "scale", COLUMN_NUMBER, bank->scale);
	record_add_number(record, "durable", COLUMN_BOOLEAN, bank->synced != NULL);
	audit_describe(&audit, record);

	int status = table_print(record) || unsound;

	return audit_passed(&audit) ? status : cli_error("the audit failed");
}

static int run_workers(const struct tpcb *tpcb, bp_pool *pool, struct bank *bank,
		       struct table *record)
{
	struct driver_result result;

	if ((tpcb->given & BIT(KEY_SCALE)) && tpcb->scale != bank->scale)
		return cli_error("the bank in %s has scale %u; leave out --scale", tpcb->dir,
				 bank->scale);
	record_add_number(record, "workers", COLUMN_NUMBER, tpcb->plan.workers);
	record_add_number(record, "seed", COLUMN_NUMBER, tpcb->plan.seed);
	if (tpcb->chaos)
		return chaos_run(pool, bank, &tpcb->plan, record);
	if (driver_run(&result, pool, bank, &tpcb->plan))
		return EXIT_FAILURE;
	driver_describe(&result, record);
	return EXIT_SUCCESS;
}

/* Performs a whole run, or just its audit. */
static int step_run(const struct tpcb *tpcb, bp_pool *pool)
{
	struct table *record = record_new(tpcb->given & BIT(KEY_JSON));
	char temporary[PATH_MAX] = "";
	struct bank bank = {0};
	int failed = 0;

	if (tpcb->step == KEY_RUN && !(tpcb->dir && bank_exists(tpcb->dir)))
		failed = scratch_dir_make(temporary, tpcb->dir) ||
			 bank_create_as(pool, temporary, (uint32_t)tpcb->scale, tpcb->durable,
					tpcb->log_bytes);
	failed = failed ||
		 open_bank(tpcb, &bank, pool, temporary[0] ? temporary : tpcb->dir, ALL_WORKERS) ||
		 (tpcb->step == KEY_RUN && run_workers(tpcb, pool, &bank, record)) ||
		 audit_and_print(tpcb, pool, &bank, record);
	/* Only the last close removes a journal. Other files go first, to save their write-back. */
	if (tpcb->durable == DURABLE_BY_JOURNAL)
		failed |= bank_close(&bank);
	failed |= scratch_dir_remove(temporary, pool);
	table_free(record);
	return bank_close(&bank) || failed;
}

static int step_init(const struct tpcb *tpcb, bp_pool *pool)
{
	bool made = mkdir(tpcb->dir, 0777) == 0;

	if (!made && errno != EEXIST)
		return cli_error("cannot make %s: %s", tpcb->dir, strerror(errno));
	if (!bank_create_as(pool, tpcb->dir, (uint32_t)tpcb->scale, tpcb->durable, tpcb->log_bytes))
		return EXIT_SUCCESS;
	if (made)
		rmdir(tpcb->dir);
	return EXIT_FAILURE;
}

static int step_worker(const struct tpcb *tpcb, bp_pool *pool)
{
	uint32_t number = (uint32_t)tpcb->worker;
	struct bank bank;
	int failed = open_bank(tpcb, &bank, pool, tpcb->dir, number) ||
		     driver_run_one(&bank, number, &tpcb->plan);

	return bank_close(&bank) || failed;
}

static const struct {
	int (*run)(const struct tpcb *tpcb, bp_pool *pool);
	const char *option;
	unsigned accepts; /* Options besides the step's own, --dir, --durable and --journal. */
} steps[] = {
	[KEY_RUN] = {step_run, NULL, ~0U},
	[KEY_INIT] = {step_init, "--init", PRIVATE_POOL_KEYS | BIT(KEY_SCALE) | BIT(KEY_LOG_SIZE)},
	[KEY_WORKER] = {step_worker, "--worker",
			BIT(KEY_DURATION) | BIT(KEY_RATE) | BIT(KEY_SEED) | BIT(KEY_TRANSACTIONS)},
	[KEY_AUDIT] = {step_run, "--audit", PRIVATE_POOL_KEYS | BIT(KEY_JSON)},
};

static bool option_time(const char *option, bool zero_allowed, uint64_t *ns)
{
	uint64_t us;

	if (!option_duration(option, optarg, &us))
		return false;
	if ((us == 0 && !zero_allowed) || us > MAX_DURATION_US) {
		cli_usage_error("invalid %s '%s': it is too %s", option, optarg,
				us ? "long" : "short");
		return false;
	}
	*ns = us * NS_PER_US;
	return true;
}

static bool option_log_size(uint64_t *bytes)
{
	if (!option_size("--log-size", optarg, bytes))
		return false;
	if (*bytes < WAL_MIN_BYTES)
		cli_usage_error("invalid --log-size '%s': it must be at least 4K", optarg);
	return *bytes >= WAL_MIN_BYTES;
}

static bool take_option(struct tpcb *tpcb, int key)
{
	struct driver_plan *plan = &tpcb->plan;

	switch (key) {
	case KEY_INIT:
	case KEY_WORKER:
	case KEY_AUDIT:
		tpcb->step = key;
		return true;
	case KEY_COMPRESS:
		return option_size("--compress", optarg, &tpcb->config.compress_bytes);
	case KEY_DIR:
		return option_dir(optarg, &tpcb->dir);
	case KEY_DURATION:
		return option_time("--duration", false, &plan->duration_ns);
	case KEY_DURABLE:
	case KEY_JOURNAL:
	case KEY_JSON:
		return true;
	case KEY_KILL_EVERY:
		return option_time("--kill-every", false, &plan->kill_every_ns);
	case KEY_KILLS:
		return option_count("--kills", optarg, 1, INT64_MAX, &plan->kills);
	case KEY_LOG_SIZE:
		return option_log_size(&tpcb->log_bytes);
	case KEY_PAGE_SIZE:
		return option_page_size(optarg, &tpcb->config.page_size);
	case KEY_POLICY:
		tpcb->config.policy = optarg;
		return true;
	case KEY_PROGRESS:
		return option_time("--progress", true, &plan->progress_ns);
	case KEY_RATE:
		return option_count("--rate", optarg, 1, NS_PER_S, &plan->rate);
	case KEY_SCALE:
		return option_count("--scale", optarg, 1, MAX_SCALE, &tpcb->scale);
	case KEY_SEED:
		return option_count("--seed", optarg, 0, UINT64_MAX, &plan->seed);
	case KEY_SIZE:
		return option_size("--size", optarg, &tpcb->config.size_bytes);
	case KEY_TRANSACTIONS:
		return option_count("--transactions", optarg, 1, INT64_MAX, &plan->transactions);
	case KEY_WORKERS:
		return option_count("--workers", optarg, 1, MAX_WORKERS, &plan->workers);
	default:
		return false;
	}
}

/* Refuses what does not fit together, and fills in the defaults that depend on other options. */
static int settle_options(struct tpcb *tpcb)
{
	const char *step = steps[tpcb->step].option;
	unsigned stray = tpcb->given & ~(steps[tpcb->step].accepts | BIT(tpcb->step) |
					 BIT(KEY_DIR) | BIT(KEY_DURABLE) | BIT(KEY_JOURNAL));
	const char *inherited = tpcb->chaos ? NULL : getenv("BUFPOOL_NAME");
	const char *worker = getenv("BUFPOOL_WORKER");

	for (const struct option *option = options; option->val != 'h'; option++)
		if (stray & BIT(option->val))
			return cli_usage_error("--%s does not go with %s", option->name, step);
	if (step && !tpcb->dir)
		return cli_usage_error("%s needs --dir", step);
	if (tpcb->log_bytes && !(tpcb->given & BIT(KEY_DURABLE)))
		return cli_usage_error("--log-size needs --durable");
	if (!tpcb->log_bytes && (tpcb->given & BIT(KEY_DURABLE)))
		tpcb->log_bytes = DEFAULT_LOG_SIZE;
	if (tpcb->log_bytes && (tpcb->given & BIT(KEY_JOURNAL)))
		return cli_usage_error("--journal does not go with --durable");
	if (tpcb->given & (BIT(KEY_DURABLE) | BIT(KEY_JOURNAL)))
		tpcb->durable = tpcb->log_bytes ? DURABLE_BY_LOG : DURABLE_BY_JOURNAL;
	if (tpcb->pool_name && (tpcb->given & PRIVATE_POOL_KEYS))
		return cli_usage_error("--size, --page-size and --policy make a private pool, "
				       "so they do not go with a pool's name");
	if (!tpcb->pool_name && !(tpcb->given & PRIVATE_POOL_KEYS) && inherited && *inherited)
		tpcb->pool_name = inherited;
	tpcb->config.max_threads = (uint32_t)tpcb->plan.workers + SPARE_THREADS;

	if (tpcb->step == KEY_WORKER) {
		if (!tpcb->pool_name)
			return cli_usage_error(
				"--worker needs a pool: give NAME or set BUFPOOL_NAME");
		if (worker &&
		    !option_count("BUFPOOL_WORKER", worker, 0, MAX_WORKERS - 1, &tpcb->worker))
			return EXIT_USAGE;
	} else if (!tpcb->plan.duration_ns && !tpcb->plan.transactions && !tpcb->plan.kills) {
		tpcb->plan.duration_ns = DEFAULT_DURATION_NS;
	}
	if (!(tpcb->given & (BIT(KEY_PROGRESS) | BIT(KEY_JSON))))
		tpcb->plan.progress_ns = NS_PER_S;
	return EXIT_SUCCESS;
}

static int run_command(int argc, char **argv, bool chaos)
{
	const struct option *accepted = chaos ? chaos_options : options;
	int operands = chaos ? 0 : 1;
	struct tpcb tpcb = {
		.chaos = chaos,
		.scale = 1,
		.config = {.struct_size = sizeof(struct bp_config),
			   .size_bytes = chaos ? CHAOS_SIZE : DEFAULT_SIZE,
			   .compress_bytes = chaos ? CHAOS_TIER : 0},
		/* A seed of 32 bits is easy to type, and exact in any reader of JSON. */
		.plan = {.workers = DEFAULT_WORKERS, .seed = (uint32_t)random_seed()},
	};
	struct scratch_pool scratch;

	for (int key; (key = cli_next_option(argc, argv, accepted)) != -1;) {
		if (key == 'h') {
			fputs(chaos ? chaos_help : help, stdout);
			return EXIT_SUCCESS;
		}
		if (!take_option(&tpcb, key))
			return EXIT_USAGE;
		tpcb.given |= BIT(key);
	}
	if (argc - optind > operands)
		return cli_usage_error("unexpected argument '%s'", argv[optind + operands]);
	tpcb.pool_name = argv[optind];
	if (settle_options(&tpcb))
		return EXIT_USAGE;

	int status = scratch_pool_open(&scratch, tpcb.pool_name, &tpcb.config);

	if (status == EXIT_SUCCESS)
		status = steps[tpcb.step].run(&tpcb, scratch.pool);
	if (scratch_pool_close(&scratch))
		status = EXIT_FAILURE;
	/* For a lone worker, a signal is the ordinary end. */
	if (tpcb.step == KEY_WORKER)
		stop_signal = 0;
	return status;
}

int tpcb_main(int argc, char **argv)
{
	return run_command(argc, argv, false);
}

int chaos_main(int argc, char **argv)
{
	return run_command(argc, argv, true);
}
