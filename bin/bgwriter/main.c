/* bgwriter: runs a pool's background writer as a process of its own. */
#include "bin/common/cli.h"

#include <bufpool-admin.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
	OPT_CHECKPOINT_INTERVAL = 256,
	OPT_SAVE,
	OPT_SAVE_INTERVAL,
	OPT_TIMEOUT,
	CARRY_ON = -1,
	QUIET_SECONDS = 60,
	MOST_EVENTS = 20, /* The most that are logged in QUIET_SECONDS. */
	ERRNO_LIMIT = 256
};

#define MICROSECONDS UINT64_C(1000000)
#define DEFAULT_SAVE_INTERVAL (300 * MICROSECONDS)

struct settings {
	const char *name;
	uint64_t interval_microseconds;
	bool has_interval;
	const char *save_path;
	uint64_t save_microseconds;
	bool has_save_interval;
	int timeout_milliseconds;
};

/*
 * Messages are rate-limited by errno, so that a lasting error neither floods the log nor hides a
 * new one.
 */
struct error_log {
	time_t quiet_until[ERRNO_LIMIT];
	uint64_t skipped[ERRNO_LIMIT];
};

struct event_log {
	uint64_t after;	  /* The number of the last event seen. */
	uint32_t earlier; /* The serious events from before our start. */
	time_t until;
	uint32_t logged; /* The events counted in the period that ends at `until`. */
};

static bp_writer *writer;
static volatile sig_atomic_t stopping;
static volatile sig_atomic_t save_due;

static void print_help(void)
{
	puts("Usage: bgwriter [OPTION...] [NAME]\n"
	     "Write a pool's dirty pages ahead of its workers, and checkpoint on a timer\n"
	     "and at SIGTERM or SIGINT. A pool has at most one bgwriter.\n"
	     "\nOptions:\n"
	     "  --checkpoint-interval DURATION  such as 30s or 5min; 0 for never\n"
	     "  --save LIST                     save the list of cached pages, also at exit\n"
	     "  --save-interval DURATION        between saves (default: 5min); 0 for at exit only\n"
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
		{"save", required_argument, NULL, OPT_SAVE},
		{"save-interval", required_argument, NULL, OPT_SAVE_INTERVAL},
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
		case OPT_SAVE:
			settings->save_path = optarg;
			if (!*optarg)
				return cli_usage_error("invalid --save '': the path is empty");
			break;
		case OPT_SAVE_INTERVAL:
			settings->has_save_interval = true;
			if (!option_duration("--save-interval", optarg,
					     &settings->save_microseconds))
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
	if (settings->has_save_interval && !settings->save_path)
		return cli_usage_error("--save-interval needs --save");
	if (argc - optind > 1)
		return cli_usage_error("unexpected argument '%s'", argv[optind + 1]);
	settings->name = optind < argc ? argv[optind] : cli_default_pool();
	return settings->name ? CARRY_ON : EXIT_USAGE;
}

static void on_signal(int number)
{
	int saved_errno = errno;

	if (number == SIGALRM)
		save_due = 1;
	else
		stopping = 1;
	bp_writer_wake(writer); /* NOLINT(bugprone-signal-handler,cert-sig30-c): made for this. */
	errno = saved_errno;
}

/* The handler needs `writer`, so the signals stay blocked while there is none. */
static void mask_signals(int how)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGALRM);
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

static int pass_event(const struct bp_event_info *event, void *arg)
{
	struct event_log *log = arg;

	log->after = event->number;
	log->earlier += event->serious != 0;
	return 0;
}

/* Our own failures are logged as errors already. */
static int log_event(const struct bp_event_info *event, void *arg)
{
	struct event_log *log = arg;
	struct timespec now;

	log->after = event->number;
	if (!event->serious || (event->error && event->pid == getpid()))
		return 0;
	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec >= log->until) {
		log->until = now.tv_sec + QUIET_SECONDS;
		log->logged = 0;
	}
	if (log->logged < MOST_EVENTS)
		cli_warn("%s", event->text);
	else if (log->logged == MOST_EVENTS)
		cli_warn("logging no more events for a minute; see 'bufctl events'");
	log->logged++;
	return 0;
}

/*
 * Arms the timer for the next save; its signal ends an idle step. The timer is set anew after each
 * save, so that slow saves do not crowd out the rounds.
 */
static void schedule_save(const struct settings *settings)
{
	uint64_t delay = settings->save_path ? settings->save_microseconds : 0;
	struct itimerval timer = {.it_value = {.tv_sec = (time_t)(delay / MICROSECONDS),
					       .tv_usec = (suseconds_t)(delay % MICROSECONDS)}};

	save_due = 0;
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void save_if_due(bp_pool *pool, const struct settings *settings, struct error_log *log)
{
	if (!save_due || !settings->save_path)
		return;
	int64_t result = bp_save(pool, settings->save_path);

	if (result < 0)
		log_error(log, (int)result);
	schedule_save(settings);
}

static void write_until_stopped(bp_pool *pool, const struct settings *settings)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	struct error_log log = {0};
	struct event_log events = {0};

	sigaction(SIGALRM, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	mask_signals(SIG_UNBLOCK);
	schedule_save(settings);
	bp_events(pool, 0, pass_event, &events);
	cli_warn("serving pool '%s'", settings->name);
	/* Earlier events are only counted, since another bgwriter may have logged them. */
	if (events.earlier)
		cli_warn("%" PRIu32 " serious event%s came before; see 'bufctl events'",
			 events.earlier, events.earlier == 1 ? "" : "s");
	while (!stopping) {
		int result = bp_writer_step(writer);

		/*
		 * The pool was removed, but its workers go on. No new process can reach their
		 * changes, so we stay to write them.
		 */
		if (result == -EIDRM) {
			cli_warn("checkpointing, because %s", bp_errmsg());
			result = bp_checkpoint(pool);
		}
		if (result < 0)
			log_error(&log, result);
		bp_events(pool, events.after, log_event, &events);
		save_if_due(pool, settings, &log);
	}
	mask_signals(SIG_BLOCK);
}

static int serve(bp_pool *pool, const struct settings *settings)
{
	int status = EXIT_SUCCESS;

	if (cli_status(bp_set_timeout(pool, settings->timeout_milliseconds)) ||
	    cli_status(bp_writer_open(pool, &writer)))
		return EXIT_FAILURE;
	/*
	 * The interval is set only once the writer is open, because a second bgwriter, which is
	 * refused, must change nothing.
	 */
	if (settings->has_interval &&
	    bp_set(pool, "checkpoint_interval", settings->interval_microseconds) < 0) {
		status = cli_usage_error("invalid --checkpoint-interval: %s", bp_errmsg());
	} else {
		write_until_stopped(pool, settings);
		if (bp_checkpoint(pool) < 0)
			status = cli_error("the last checkpoint failed: %s", bp_errmsg());
		if (settings->save_path && bp_save(pool, settings->save_path) < 0)
			status = cli_error("the last save failed: %s", bp_errmsg());
	}
	bp_writer_close(writer);
	return status;
}

int main(int argc, char **argv)
{
	struct settings settings = {.save_microseconds = DEFAULT_SAVE_INTERVAL,
				    .timeout_milliseconds = -1};
	bp_pool *pool;

	cli_init("bgwriter");

	int status = parse_arguments(argc, argv, &settings);

	if (status != CARRY_ON)
		return cli_finish(status);
	/* A closed stderr is no reason to stop writing pages. */
	(void)signal(SIGPIPE, SIG_IGN);
	if (cli_status(bp_attach(settings.name, &pool)))
		return EXIT_FAILURE;
	mask_signals(SIG_BLOCK);
	status = serve(pool, &settings);
	bp_detach(pool);
	return status;
}
