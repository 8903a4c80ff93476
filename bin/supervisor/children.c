/* Keeps the bgwriter and the workers running: restarts, replacement, and stopping in time. */
#include "children.h"

#include "bin/common/clock.h"
#include "log.h"
#include "notify.h"
#include "roster.h"
#include "signals.h"

#include <bufpool-admin.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FIRST_DELAY_MS = 50, /* Before replacing a child that ended early. It doubles each time. */
	MAX_DELAY_MS = 5000,
	STANDBY_MS = 1000, /* Between looks at a bgwriter that is not ours. */
	FORK_RETRY_MS = 250,
	KILLED_GROUP_MS = 5000, /* What outlasts SIGKILL so long is a zombie, or stuck for good. */
	SIGNAL_STATUS = 128,
	ENDING_BYTES = 128
};

static uint64_t now_ms(void)
{
	return now_ns() / NS_PER_MS;
}

static struct child *child_at(struct children *children, uint32_t place)
{
	if (place >= children->count)
		children->all =
			cli_allocated(reallocarray(children->all, place + 1, sizeof(struct child)));
	for (; children->count <= place; children->count++) {
		struct child *child = &children->all[children->count];

		*child = (struct child){.name = "bgwriter"};
		if (children->count != BGWRITER)
			(void)snprintf(child->name, sizeof(child->name), "worker %" PRIu32,
				       children->count - FIRST_WORKER);
	}
	return &children->all[place];
}

static bool is_wanted(const struct children *children, uint32_t place)
{
	return place < FIRST_WORKER + children->plan.workers;
}

static void enlist(struct child *child)
{
	child->given_up = false;
	child->failures = 0;
	child->on_trial = true;
	/* One that is still on its way out is replaced when it has gone. */
	child->due = child->process.pid == 0;
	child->due_ms = 0;
}

static void stop(struct child *child)
{
	if (child->stopped || !child->process.pid)
		return;
	child->stopped = true;
	child->stopped_ms = now_ms();
	process_signal_group(&child->process, SIGTERM);
	process_signal_group(&child->process, SIGCONT);
}

static void dismiss(struct child *child)
{
	child->dismissed = child->process.pid != 0;
	stop(child);
}

static void adopt(struct children *children, uint32_t place)
{
	struct process process;
	bool old_pool;

	if (!roster_survivor(place, &process, &old_pool))
		return;

	struct child *child = child_at(children, place);

	child->process = process;
	child->started_ms = now_ms();
	log_message("adopted %s, pid %d%s", child->name, process.pid,
		    old_pool ? ", which has a removed pool; stopping it" : "");
	if (old_pool || !is_wanted(children, place))
		dismiss(child);
}

void children_init(struct children *children)
{
	uint32_t places = roster_open(children->plan.pool, children->plan.worker_command);

	for (uint32_t place = 0; place < places && place <= MAX_WORKERS; place++)
		adopt(children, place);
	for (uint32_t place = 0; is_wanted(children, place); place++)
		enlist(child_at(children, place));
	children->news = "ready";
}

static bool pool_has_bgwriter(const char *name)
{
	uint64_t running = 0;
	bp_pool *pool;

	if (bp_attach(name, &pool) < 0)
		return false;
	(void)bp_stat(pool, "bgwriter", &running);
	(void)bp_detach(pool);
	return running != 0;
}

/* Returns whether this is the first delay in a row, which the caller logs. */
static bool delay(struct child *child, uint64_t delay_ms)
{
	bool first = !child->delayed;

	child->delayed = true;
	child->due_ms = now_ms() + delay_ms;
	return first;
}

static int fork_child(struct children *children, uint32_t place)
{
	struct process *process = &children->all[place].process;
	char number[FORMAT_MAX];

	if (place == BGWRITER)
		return process_fork(process, children->plan.bgwriter_command, NULL,
				    children->bgwriter_log);
	(void)snprintf(number, sizeof(number), "%" PRIu32, place - FIRST_WORKER);
	return process_fork(process, children->plan.worker_command, number, STDERR_FILENO);
}

static void start(struct children *children, uint32_t place)
{
	struct child *child = &children->all[place];

	if (place == BGWRITER && pool_has_bgwriter(children->plan.pool)) {
		if (delay(child, STANDBY_MS))
			log_message("a bgwriter is running already; standing by to replace it");
		child->on_trial = false;
		return;
	}

	int gate = fork_child(children, place);

	/* A shortage of processes or memory is not the child's failure, and will pass. */
	if (gate < 0) {
		if (delay(child, FORK_RETRY_MS))
			log_message("cannot start %s: %s; trying until it works", child->name,
				    strerror(-gate));
		return;
	}
	/* The child runs only once it is on the roster, so a successor never misses it. */
	roster_record(place, &child->process);
	process_commit(gate);
	log_message("started %s, pid %d", child->name, child->process.pid);
	close(gate);
	child->started_ms = now_ms();
	child->due = child->delayed = false;
}

bool children_start_next(struct children *children)
{
	uint64_t now = now_ms();

	for (uint32_t place = 0; place < children->count; place++) {
		if (children->all[place].due && children->all[place].due_ms <= now) {
			start(children, place);
			return true;
		}
	}
	return false;
}

static void give_up(struct children *children, uint32_t place, const char *ending)
{
	struct child *child = &children->all[place];
	bool replacing = false;

	child->given_up = true;
	child->on_trial = false;
	announce("",
		 "giving up: %s; early ends in a row (within %" PRIu64 " ms of starting): %" PRIu64,
		 ending, children->plan.min_uptime_ms, child->failures);
	if (place == BGWRITER)
		return;
	for (uint32_t other = FIRST_WORKER; other < children->count; other++) {
		replacing |= children->all[other].outdated;
		children->all[other].outdated = false;
	}
	if (replacing)
		log_message("the remaining workers are not replaced");
}

static void restart(struct children *children, uint32_t place, const char *ending)
{
	struct child *child = &children->all[place];
	uint64_t end_ms = child->stopped ? child->stopped_ms : now_ms();
	uint64_t delay_ms = 0;

	if (!child->process.adopted && end_ms - child->started_ms < children->plan.min_uptime_ms) {
		delay_ms = (uint64_t)FIRST_DELAY_MS
			   << (child->failures < 16 ? child->failures : 16);
		delay_ms = delay_ms < MAX_DELAY_MS ? delay_ms : MAX_DELAY_MS;
		child->failures++;
	} else {
		child->failures = 0;
		child->on_trial = false;
	}
	if (child->failures > children->plan.max_restarts) {
		give_up(children, place, ending);
		return;
	}
	child->due = true;
	child->due_ms = now_ms() + delay_ms;
	log_message("%s; replacing it in %" PRIu64 " ms", ending, delay_ms);
}

/* Says how the child ended, and returns its status as a shell would give it. */
static int describe_end(const struct child *child, char ending[ENDING_BYTES])
{
	int status = child->process.wait_status;
	int length =
		snprintf(ending, ENDING_BYTES, "%s, pid %d, ", child->name, child->process.pid);
	size_t room = ENDING_BYTES - (size_t)length;

	if (child->process.adopted) {
		(void)snprintf(ending + length, room, "ended with an unknown status");
		return EXIT_FAILURE;
	}
	if (WIFSIGNALED(status)) {
		(void)snprintf(ending + length, room, "was killed by %s",
			       signal_name(WTERMSIG(status)));
		return SIGNAL_STATUS + WTERMSIG(status);
	}
	(void)snprintf(ending + length, room, "exited with status %d", WEXITSTATUS(status));
	return WEXITSTATUS(status);
}

static void handle_end(struct children *children, uint32_t place)
{
	struct child *child = &children->all[place];
	bool runs_once = children->plan.once && place != BGWRITER && !child->dismissed;
	char ending[ENDING_BYTES];
	int status = describe_end(child, ending);

	child->process.pid = 0;
	child->outdated = false;
	if (runs_once && children->once_status == 0)
		children->once_status = status;
	if (runs_once || children->stopping || child->dismissed)
		log_message("%s", ending);
	else
		restart(children, place, ending);
	if (child->dismissed && is_wanted(children, place) && !children->stopping)
		enlist(child);
	child->stopped = child->killed = child->dismissed = false;
}

/* As a subreaper we also get the orphans of workers, which match no child. */
static void reap(struct children *children)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (uint32_t place = 0; place < children->count; place++) {
			struct process *process = &children->all[place].process;

			if (process->pid == pid && !process->ended) {
				process->ended = true;
				process->wait_status = status;
			}
		}
	}
}

static void watch(struct children *children, uint32_t place)
{
	struct child *child = &children->all[place];
	struct process *process = &child->process;
	uint64_t timeout_ms = children->plan.stop_timeout_ms;

	if (process->adopted && !process->ended)
		process->ended = !process_lives(process);
	if (process->ended) {
		if (!process_group_lives(process) ||
		    (child->killed &&
		     now_ms() - child->stopped_ms > timeout_ms + KILLED_GROUP_MS)) {
			handle_end(children, place);
			return;
		}
		/* The rest of its process group must not work beside its successor. */
		stop(child);
	}
	if (!child->stopped) {
		if (now_ms() - child->started_ms >= children->plan.min_uptime_ms)
			child->on_trial = false;
	} else if (!child->killed && now_ms() - child->stopped_ms >= timeout_ms) {
		log_message("%s is still running after %" PRIu64 " ms; sending SIGKILL",
			    child->name, timeout_ms);
		child->killed = true;
		process_signal_group(process, SIGKILL);
	}
}

void children_watch(struct children *children)
{
	reap(children);
	for (uint32_t place = 0; place < children->count; place++)
		if (children->all[place].process.pid)
			watch(children, place);
}

static bool have_settled(const struct children *children)
{
	for (uint32_t place = 0; place < children->count; place++) {
		const struct child *child = &children->all[place];

		if (children->plan.once ? child->due && place != BGWRITER
					: child->on_trial || child->dismissed)
			return false;
	}
	return true;
}

void children_advance(struct children *children)
{
	char losses[2 * FORMAT_MAX] = "";

	if (!have_settled(children))
		return;
	for (uint32_t place = FIRST_WORKER; place < children->count; place++) {
		if (children->all[place].outdated) {
			dismiss(&children->all[place]);
			return;
		}
	}
	if (!children->news)
		return;
	if (children_given_up(children))
		(void)snprintf(losses, sizeof(losses), ", with %" PRIu32 " given up",
			       children_given_up(children));
	announce("READY=1", "%s%s; workers: %" PRIu64, children->news, losses,
		 children->plan.workers);
	children->news = NULL;
}

bool children_need_polling(const struct children *children)
{
	for (uint32_t place = 0; place < children->count; place++) {
		const struct child *child = &children->all[place];

		if (child->due || (child->process.pid &&
				   (child->on_trial || child->stopped || child->process.adopted)))
			return true;
	}
	return false;
}

bool children_have_workers(const struct children *children)
{
	for (uint32_t place = FIRST_WORKER; place < children->count; place++)
		if (children->all[place].process.pid || children->all[place].due)
			return true;
	return false;
}

uint32_t children_given_up(const struct children *children)
{
	uint32_t count = 0;

	for (uint32_t place = 0; place < children->count; place++)
		count += children->all[place].given_up;
	return count;
}

void children_replace_workers(struct children *children)
{
	announce("", "replacing the workers at SIGHUP");
	for (uint32_t place = 0; place < children->count; place++) {
		struct child *child = &children->all[place];

		child->outdated = place != BGWRITER && child->process.pid;
		if (child->given_up)
			enlist(child);
	}
	if (!children->news)
		children->news = "replacement over";
}

void children_add_worker(struct children *children)
{
	if (children->plan.workers == MAX_WORKERS) {
		log_message("ignoring SIGUSR1: there are %d workers already", MAX_WORKERS);
		return;
	}

	struct child *child = child_at(children, FIRST_WORKER + (uint32_t)children->plan.workers++);

	enlist(child);
	announce("", "adding %s at SIGUSR1; workers: %" PRIu64, child->name,
		 children->plan.workers);
}

void children_remove_worker(struct children *children)
{
	if (children->plan.workers == 1) {
		log_message("ignoring SIGUSR2: the last worker stays");
		return;
	}

	struct child *child = &children->all[FIRST_WORKER + --children->plan.workers];

	announce("", "removing %s at SIGUSR2; workers: %" PRIu64, child->name,
		 children->plan.workers);
	child->due = child->on_trial = child->outdated = child->given_up = false;
	dismiss(child);
}

bool children_stop(struct children *children)
{
	children->stopping = true;
	for (uint32_t place = FIRST_WORKER; place < children->count; place++) {
		children->all[place].due = false;
		stop(&children->all[place]);
	}
	if (children_have_workers(children))
		return false;
	stop(&children->all[BGWRITER]);
	return children->all[BGWRITER].process.pid == 0;
}
