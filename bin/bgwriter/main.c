/* bgwriter: cleans a pool's pages ahead of the workers, and checkpoints. */
#include "bin/common/cli.h"

#include <bufpool-admin.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum {
	OPT_CHECKPOINT_INTERVAL = 256,
	OPT_TIMEOUT,
	CARRY_ON = -1,
	QUIET_SECONDS = 60,
	ERRNO_LIMIT = 256
};

struct settings {
	const char *name;
	uint64_t interval_microseconds;
	bool has_interval;
	int timeout_milliseconds;
};

/* By errno, so that a lasting trouble neither floods the log nor hides a new one. */
struct error_log {
	time_t quiet_until[ERRNO_LIMIT];
	uint64_t skipped[ERRNO_LIMIT];
};

static bp_writer *writer;
static volatile sig_atomic_t stopping;

static void print_help(void)
{
	puts("Usage: bgwriter [OPTION...] [NAME]\n"
	     "Write a pool's dirty pages ahead of its workers, and checkpoint on a timer\n"
	     "and at SIGTERM or SIGINT. A pool has at most one bgwriter.\n"
	     "\nOptions:\n"
	     "  --checkpoint-interval DURATION  such as 30s or 5min; 0 for never\n"
	     "  --timeout DURATION              limit on waits for a worker's page\n"
	     "  -h, --help                      show this help\n"
	     "  -V, --version                   show the version\n"
	     "\nNAME is the pool's, and defaults to $BUFPOOL_NAME. See bgwriter(1).");
}

/* Returns an exit status, or CARRY_ON. */
static int parse_arguments(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		{"checkpoint-interval", required_argument, NULL, OPT_CHECKPOINT_INTERVAL},
		{"timeout", required_argument, NULL, OPT_TIMEOUT},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{NULL, 0, NULL, 0},
	};

	for (int key; (key = cli_next_option(argc, argv, options)) != -1;) {
		switch (key) {
		case OPT_CHECKPOINT_INTERVAL:
			settings->has_interval = true;
			if (!option_duration("--checkpoint-interval", optarg,
					     &settings->interval_microseconds))
				return EXIT_USAGE;
			break;
		case OPT_TIMEOUT:
			if (!option_timeout(optarg, &settings->timeout_milliseconds))
				return EXIT_USAGE;
			break;
		case 'h':
			print_help();
			return EXIT_SUCCESS;
		case 'V':
			cli_print_version();
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (argc - optind > 1)
		return cli_usage_error("unexpected argument '%s'", argv[optind + 1]);
	settings->name = optind < argc ? argv[optind] : cli_default_pool();
	return settings->name ? CARRY_ON : EXIT_USAGE;
}

static void on_signal(int number)
{
	int saved_errno = errno;

	(void)number;
	stopping = 1;
	bp_writer_wake(writer); /* NOLINT(bugprone-signal-handler,cert-sig30-c): made for this. */
	errno = saved_errno;
}

/* The handler needs `writer`, so the signals stay blocked while there is none. */
static void mask_signals(int how)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(how, &signals, NULL);
}

static void log_error(struct error_log *log, int err)
{
	int kind = -err % ERRNO_LIMIT;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec < log->quiet_until[kind]) {
		log->skipped[kind]++;
		return;
	}
	if (log->skipped[kind])
		cli_warn("%s (and %" PRIu64 " more like it)", bp_errmsg(), log->skipped[kind]);
	else
		cli_warn("%s", bp_errmsg());
	log->skipped[kind] = 0;
	log->quiet_until[kind] = now.tv_sec + QUIET_SECONDS;
}

static void write_until_stopped(bp_pool *pool, const char *name)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	struct error_log log = {0};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	mask_signals(SIG_UNBLOCK);
	cli_warn("serving pool '%s'", name);
	while (!stopping) {
		int result = bp_writer_step(writer);

		/* Its workers go on, and no new process can reach their changes: so we stay. */
		if (result == -EIDRM) {
			cli_warn("checkpointing, because %s", bp_errmsg());
			result = bp_checkpoint(pool);
		}
		if (result < 0)
			log_error(&log, result);
	}
	mask_signals(SIG_BLOCK);
}

static int serve(bp_pool *pool, const struct settings *settings)
{
	int status = EXIT_SUCCESS;

	if (cli_status(bp_set_timeout(pool, settings->timeout_milliseconds)) ||
	    cli_status(bp_writer_open(pool, &writer)))
		return EXIT_FAILURE;
	/* Only now: a second bgwriter, which is refused, must change nothing. */
	if (settings->has_interval &&
	    bp_set(pool, "checkpoint_interval", settings->interval_microseconds) < 0) {
		status = cli_usage_error("invalid --checkpoint-interval: %s", bp_errmsg());
	} else {
		write_until_stopped(pool, settings->name);
		if (bp_checkpoint(pool) < 0)
			status = cli_error("the last checkpoint failed: %s", bp_errmsg());
	}
	bp_writer_close(writer);
	return status;
}

int main(int argc, char **argv)
{
	struct settings settings = {.timeout_milliseconds = -1};
	bp_pool *pool;

	cli_init("bgwriter");

	int status = parse_arguments(argc, argv, &settings);

	if (status != CARRY_ON)
		return cli_finish(status);
	/* Losing the log is no reason to stop writing. */
	(void)signal(SIGPIPE, SIG_IGN);
	if (cli_status(bp_attach(settings.name, &pool)))
		return EXIT_FAILURE;
	mask_signals(SIG_BLOCK);
	status = serve(pool, &settings);
	bp_detach(pool);
	return status;
}
