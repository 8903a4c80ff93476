/* The loop that bin/bufsuper hands over to once the pool is there. Its options are private. */
#include "children.h"
#include "log.h"
#include "notify.h"
#include "roster.h"
#include "signals.h"

#include <bufpool-admin.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	OPT_BGWRITER = 256,
	OPT_CHECK,
	OPT_CREATED,
	OPT_FOLDER,
	OPT_KEEP,
	OPT_MAX_RESTARTS,
	OPT_MIN_UPTIME,
	OPT_NOTES,
	OPT_ONCE,
	OPT_SAVE_INTERVAL,
	OPT_SIGNAL,
	OPT_STOP_TIMEOUT,
	OPT_WARM,
	OPT_WORKERS,
	POLL_MS = 50,
	CHECKPOINT_GRACE_MS = 1000,
	DAY_MS = 24 * 60 * 60 * 1000
};

static const struct option options[] = {
	{"bgwriter", required_argument, NULL, OPT_BGWRITER},
	{"check", no_argument, NULL, OPT_CHECK},
	{"created", no_argument, NULL, OPT_CREATED},
	{"folder", required_argument, NULL, OPT_FOLDER},
	{"keep", no_argument, NULL, OPT_KEEP},
	{"max-restarts", required_argument, NULL, OPT_MAX_RESTARTS},
	{"min-uptime", required_argument, NULL, OPT_MIN_UPTIME},
	{"notes", required_argument, NULL, OPT_NOTES},
	{"once", no_argument, NULL, OPT_ONCE},
	{"save-interval", required_argument, NULL, OPT_SAVE_INTERVAL},
	{"signal", required_argument, NULL, OPT_SIGNAL},
	{"stop-timeout", required_argument, NULL, OPT_STOP_TIMEOUT},
	{"warm", required_argument, NULL, OPT_WARM},
	{"workers", required_argument, NULL, OPT_WORKERS},
	{NULL, 0, NULL, 0},
};

struct supervisor {
	struct children children;
	char *bgwriter, *warm_list, *save_interval;
	char *bgwriter_command[8];
	const char *folder;	/* As the user named it, with its symbolic links. */
	char *notes;		/* What the script has for the log. */
	sigset_t early_signals; /* The signals that the script caught. */
	bool check;		/* Only judge the arguments. */
	bool created, keep;
	int signal_fd, relay_fd;
	int stop_signal;
};

static bool option_ms(const char *option, uint64_t *milliseconds)
{
	uint64_t microseconds;

	if (!option_duration(option, optarg, &microseconds))
		return false;
	*milliseconds = microseconds / 1000;
	if (*milliseconds > DAY_MS)
		cli_usage_error("invalid %s '%s': give up to 24h", option, optarg);
	return *milliseconds <= DAY_MS;
}

static bool parse_option(struct supervisor *super, int key)
{
	struct plan *plan = &super->children.plan;
	uint64_t number;

	switch (key) {
	case OPT_BGWRITER:
		super->bgwriter = optarg;
		return true;
	case OPT_CHECK:
		return super->check = true;
	case OPT_CREATED:
		return super->created = true;
	case OPT_FOLDER:
		super->folder = optarg;
		return true;
	case OPT_KEEP:
		return super->keep = true;
	case OPT_MAX_RESTARTS:
		return option_count("--max-restarts", optarg, 0, 999999999, &plan->max_restarts);
	case OPT_MIN_UPTIME:
		return option_ms("--min-uptime", &plan->min_uptime_ms);
	case OPT_NOTES:
		super->notes = optarg;
		return true;
	case OPT_ONCE:
		return plan->once = true;
	case OPT_SAVE_INTERVAL:
		super->save_interval = optarg;
		return option_duration("--save-interval", optarg, &number);
	case OPT_SIGNAL:
		return option_count("--signal", optarg, 1, NSIG - 1, &number) &&
		       sigaddset(&super->early_signals, (int)number) == 0;
	case OPT_STOP_TIMEOUT:
		return option_ms("--stop-timeout", &plan->stop_timeout_ms);
	case OPT_WARM:
		super->warm_list = optarg;
		if (!*optarg)
			cli_usage_error("invalid --warm '': the path is empty");
		return *optarg != '\0';
	case OPT_WORKERS:
		return option_count("--workers", optarg, 1, MAX_WORKERS, &plan->workers);
	default:
		return false;
	}
}

/* Returns an exit status. */
static int parse_arguments(struct supervisor *super, int argc, char **argv)
{
	struct plan *plan = &super->children.plan;

	sigemptyset(&super->early_signals);
	for (int key; (key = cli_next_option(argc, argv, options)) != -1;)
		if (!parse_option(super, key))
			return EXIT_USAGE;
	if (!super->bgwriter || optind == argc)
		return cli_usage_error("this is a part of bufsuper; run the one in the bin folder");
	if (super->save_interval && !super->warm_list)
		return cli_usage_error("--save-interval needs --warm");
	plan->worker_command = argv + optind;
	plan->pool = cli_default_pool();
	if (!plan->pool)
		return EXIT_USAGE;
	if (super->check && !process_can_run(argv[optind]))
		return cli_error("cannot run '%s': not found, or not executable", argv[optind]);
	return EXIT_SUCCESS;
}

static void compose_bgwriter_command(struct supervisor *super)
{
	char **word = super->bgwriter_command;

	*word++ = super->bgwriter;
	if (super->warm_list)
		*word++ = cli_format("--save=%s", super->warm_list);
	if (super->save_interval)
		*word++ = cli_format("--save-interval=%s", super->save_interval);
	*word++ = cli_format("--");
	*word = cli_format("%s", super->children.plan.pool);
	super->children.plan.bgwriter_command = super->bgwriter_command;
}

/* Entering the folder again follows a link that was switched to a new release. */
static void reload(struct supervisor *super)
{
	if (chdir(super->folder) < 0)
		log_message("cannot enter '%s' again: %s; staying in the old folder", super->folder,
			    strerror(errno));
	children_replace_workers(&super->children);
}

static void obey(struct supervisor *super, int number)
{
	if (number == SIGCHLD || super->stop_signal || super->children.stopping)
		return;
	if (number == SIGTERM || number == SIGINT || number == SIGQUIT)
		super->stop_signal = number;
	else if (super->children.plan.once)
		log_message("ignoring %s because of --once", signal_name(number));
	else if (number == SIGHUP)
		reload(super);
	else if (number == SIGUSR1)
		children_add_worker(&super->children);
	else if (number == SIGUSR2)
		children_remove_worker(&super->children);
}

static void await_events(struct supervisor *super, bool sleep)
{
	struct pollfd sources[] = {{.fd = super->signal_fd, .events = POLLIN},
				   {.fd = super->relay_fd, .events = POLLIN}};

	if (sleep)
		poll(sources, ARRAY_COUNT(sources),
		     children_need_polling(&super->children) ? POLL_MS : -1);
	log_relay(super->relay_fd);
	/* The bound keeps a storm of signals from starving the rest. */
	for (int i = 0, number; i < NSIG && (number = signals_next(super->signal_fd)); i++)
		obey(super, number);
}

static void supervise(struct supervisor *super)
{
	struct children *children = &super->children;

	children_init(children);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&super->early_signals, number) == 1)
			obey(super, number);
	while (!super->stop_signal && children_have_workers(children)) {
		bool started = children_start_next(children);

		children_advance(children);
		await_events(super, !started);
		if (!super->stop_signal)
			children_watch(children);
	}
	if (super->stop_signal)
		announce("STOPPING=1", "stopping at %s", signal_name(super->stop_signal));
	else
		announce("STOPPING=1", "stopping: no worker is left");

	/* Under --once, news that is still unannounced means that a worker never started. */
	bool unfinished = children->plan.once && children->news;

	while (!children_stop(children)) {
		await_events(super, true);
		children_watch(children);
	}
	log_relay(super->relay_fd);
	roster_remove();
	if (unfinished && children->once_status == 0)
		children->once_status = EXIT_FAILURE;
}

static bool checkpoint(const struct plan *plan)
{
	bp_pool *pool = NULL;
	bool done = bp_attach(plan->pool, &pool) >= 0 &&
		    bp_set_timeout(pool, (int)plan->stop_timeout_ms + CHECKPOINT_GRACE_MS) >= 0 &&
		    bp_checkpoint(pool) >= 0;

	if (!done)
		log_message("%s", bp_errmsg());
	if (pool)
		(void)bp_detach(pool);
	return done;
}

/* This runs no other program, so it works when no process can be forked. */
static bool close_pool(const struct supervisor *super)
{
	const char *name = super->children.plan.pool;

	if (!checkpoint(&super->children.plan)) {
		log_message("the checkpoint failed; pool %s is not removed", name);
		return false;
	}
	if (super->created && !super->keep) {
		if (bp_remove(name, 0) >= 0) {
			log_message("checkpointed and removed pool %s", name);
			return true;
		}
		log_message("%s", bp_errmsg());
	}
	log_message("checkpointed pool %s, which stays", name);
	return true;
}

int main(int argc, char **argv)
{
	static struct supervisor super = {
		.folder = ".",
		.children.plan = {.workers = 1, .max_restarts = 8, .min_uptime_ms = 2000},
	};
	int relay[2];

	cli_init("bufsuper");
	super.signal_fd = signals_open();
	/* Neither end of the pipe blocks, so a suspended supervisor cannot stall the bgwriter. */
	if (super.signal_fd < 0 || pipe2(relay, O_CLOEXEC | O_NONBLOCK) < 0)
		return cli_error("cannot start: %s", strerror(errno));
	super.relay_fd = relay[0];
	super.children.bgwriter_log = relay[1];

	int status = parse_arguments(&super, argc, argv);

	if (status != EXIT_SUCCESS || super.check)
		return status;
	compose_bgwriter_command(&super);
	notify_init();
	/* We reap what workers leave behind, so that no zombie keeps a process group alive. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	log_output(super.notes);
	supervise(&super);

	bool closed = close_pool(&super);

	log_flush();
	if (super.children.once_status != 0)
		return super.children.once_status;
	return closed && children_given_up(&super.children) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
