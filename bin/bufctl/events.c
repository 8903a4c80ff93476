/* bufctl events: lists what has lately happened in a pool, once or as it happens. */
#include "bufctl.h"
#include "fold.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define US_PER_S UINT64_C(1000000)

enum {
	POLL_MS = 200,
	KIND_WIDTH = 10
};

enum {
	EVENT_NUMBER,
	EVENT_TIME,
	EVENT_TIME_US,
	EVENT_KIND,
	EVENT_SERIOUS,
	EVENT_PID,
	EVENT_COMMAND,
	EVENT_HOLDER_PID,
	EVENT_HOLDER_COMMAND,
	EVENT_DURATION,
	EVENT_PAGE,
	EVENT_PATH,
	EVENT_UNDONE,
	EVENT_ERROR,
	EVENT_MISSED,
	EVENT_TEXT
};

static const struct column columns[] = {
	[EVENT_NUMBER] = {"number", COLUMN_NUMBER, true, "its place among the pool's events"},
	[EVENT_TIME] = {"time", COLUMN_TEXT, false, "when it ended"},
	[EVENT_TIME_US] = {"epoch_us", COLUMN_NUMBER, true, "the same, in microseconds since 1970"},
	[EVENT_KIND] = {"kind", COLUMN_TEXT, false, "wait, death, checkpoint or the like"},
	[EVENT_SERIOUS] = {"serious", COLUMN_BOOLEAN, true, "bgwriter logs it"},
	[EVENT_PID] = {"pid", COLUMN_NUMBER, true, "who waited, died or acted"},
	[EVENT_COMMAND] = {"command", COLUMN_TEXT, true, "its name"},
	[EVENT_HOLDER_PID] = {"holder_pid", COLUMN_NUMBER, true, "who was in the way"},
	[EVENT_HOLDER_COMMAND] = {"holder_command", COLUMN_TEXT, true, "its name"},
	[EVENT_DURATION] = {"duration_us", COLUMN_MICROSECONDS, true, "how long it took"},
	[EVENT_PAGE] = {"page", COLUMN_NUMBER, true, "the page that it was about"},
	[EVENT_PATH] = {"path", COLUMN_TEXT, true, "the file"},
	[EVENT_UNDONE] = {"undone", COLUMN_NUMBER, true, "pages whose changes a death took back"},
	[EVENT_ERROR] = {"error", COLUMN_TEXT, true, "why it failed"},
	[EVENT_MISSED] = {"missed", COLUMN_NUMBER, true, "events before it that were overwritten"},
	[EVENT_TEXT] = {"what", COLUMN_TEXT, false, "all that in a sentence"},
	{NULL, COLUMN_TEXT, false, NULL},
};

struct reader {
	struct table *table;
	bool json;
	bool follow;
	bool folded;	      /* A terminal gets folded sentences instead of the table. */
	char day[FORMAT_MAX]; /* The date last printed above those sentences. */
	uint64_t since_us;
	uint64_t after;	  /* The number of the last event seen. */
	uint64_t created; /* The pool's creation time tells it from a later one of its name. */
	int status;
};

static void set_time(const struct reader *reader, uint64_t microseconds)
{
	char text[FORMAT_MAX];
	time_t seconds = (time_t)(microseconds / US_PER_S);
	struct tm local;

	if (localtime_r(&seconds, &local) &&
	    strftime(text, sizeof(text), reader->json ? "%FT%T%z" : "%F %T", &local))
		table_set_text(reader->table, EVENT_TIME, text);
	table_set_number(reader->table, EVENT_TIME_US, microseconds);
}

static void fill_row(struct table *table, const struct bp_event_info *event)
{
	table_set_number(table, EVENT_NUMBER, event->number);
	table_set_text(table, EVENT_KIND, event->kind);
	table_set_number(table, EVENT_SERIOUS, (uint64_t)event->serious);
	table_set_number(table, EVENT_PID, (uint64_t)event->pid);
	table_set_text(table, EVENT_COMMAND, event->command);
	if (event->holder_command) {
		table_set_number(table, EVENT_HOLDER_PID, (uint64_t)event->holder_pid);
		table_set_text(table, EVENT_HOLDER_COMMAND, event->holder_command);
	}
	table_set_number(table, EVENT_DURATION, event->microseconds);
	if (event->page >= 0)
		table_set_number(table, EVENT_PAGE, (uint64_t)event->page);
	if (event->path)
		table_set_text(table, EVENT_PATH, event->path);
	table_set_number(table, EVENT_UNDONE, event->undone);
	if (event->error)
		table_set_text(table, EVENT_ERROR, strerror(event->error));
	table_set_number(table, EVENT_MISSED, event->missed);
	table_set_text(table, EVENT_TEXT, event->text);
	if (event->serious)
		table_colour_row(table, "red");
}

static void print_sentence(struct reader *reader, const struct bp_event_info *event)
{
	time_t seconds = (time_t)(event->time_microseconds / US_PER_S);
	bool red = event->serious && cli_colour();
	char day[FORMAT_MAX] = "";
	char when[FORMAT_MAX] = "";
	struct tm local;

	if (localtime_r(&seconds, &local)) {
		strftime(day, sizeof(day), "%F", &local);
		strftime(when, sizeof(when), "%T", &local);
	}
	if (strcmp(day, reader->day) != 0)
		puts(day);
	memcpy(reader->day, day, sizeof(day));
	fputs(red ? "\033[31m" : "", stdout);
	print_folded(event->text, (size_t)printf("%s %-*s ", when, KIND_WIDTH, event->kind));
	puts(red ? "\033[0m" : "");
}

static int show_event(const struct bp_event_info *event, void *arg)
{
	struct reader *reader = arg;

	reader->after = event->number;
	/* Whatever was overwritten before this event is older still. */
	if (event->time_microseconds < reader->since_us)
		return 0;
	if (event->missed)
		cli_warn("%" PRIu64 " earlier event%s overwritten", event->missed,
			 event->missed == 1 ? " was" : "s were");
	if (reader->folded) {
		print_sentence(reader, event);
		return reader->status = !cli_flush();
	}
	table_add_row(reader->table);
	set_time(reader, event->time_microseconds);
	fill_row(reader->table, event);
	if (reader->follow)
		reader->status = table_print_row(reader->table) || !cli_flush();
	return reader->status;
}

/* Attaches for each look only, so that watching a pool does not keep it in use. */
static int read_events(const char *name, struct reader *reader)
{
	bp_pool *pool;
	uint64_t created = 0;

	if (cli_status(bp_attach(name, &pool)))
		return EXIT_FAILURE;
	(void)bp_stat(pool, "created", &created);
	if (created != reader->created)
		reader->after = 0;
	reader->created = created;

	int status = cli_status(bp_events(pool, reader->after, show_event, reader));

	bp_detach(pool);
	return status ? status : reader->status;
}

/* Waits for the next look, and watches stdout: without events, no write would find it closed. */
static int pause_following(void)
{
	struct pollfd output = {.fd = STDOUT_FILENO};

	if (poll(&output, 1, POLL_MS) <= 0)
		return EXIT_SUCCESS;
	(void)raise(SIGPIPE);
	return cli_error("cannot write to standard output: nobody reads it any more");
}

/* strptime() lets every month have 31 days. */
static bool day_exists(const struct tm *when)
{
	struct tm day = {
		.tm_year = when->tm_year, .tm_mon = when->tm_mon, .tm_mday = when->tm_mday};

	timegm(&day);
	return day.tm_mday == when->tm_mday;
}

/* Parses a local time. One without a date is the latest such time that has passed. */
static bool parse_time(const char *text, time_t now, time_t *result)
{
	static const char *const formats[] = {"%F %T", "%FT%T", "%FT%T%z", "%F %R",
					      "%FT%R", "%F",	"%T",	   "%R"};

	for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
		struct tm when;

		localtime_r(&now, &when);
		when.tm_hour = when.tm_min = when.tm_sec = 0;
		when.tm_isdst = -1;

		const char *rest = strptime(text, formats[i], &when);
		long zone = when.tm_gmtoff;
		struct tm copy = when;

		if (!rest || *rest || !day_exists(&when))
			continue;
		*result = ends_with(formats[i], "%z") ? timegm(&copy) - zone : mktime(&copy);
		if (*result > now && !strchr(formats[i], 'F')) {
			when.tm_mday--;
			*result = mktime(&when);
		}
		return true;
	}
	return false;
}

static bool parse_since(const char *text, uint64_t *since_us)
{
	struct timespec now;
	uint64_t ago_us;
	time_t when;

	clock_gettime(CLOCK_REALTIME, &now);

	uint64_t now_us = (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / NS_PER_US;

	if (!parse_duration(text, &ago_us))
		*since_us = ago_us < now_us ? now_us - ago_us : 0;
	else if (parse_time(text, now.tv_sec, &when))
		*since_us = when > 0 ? (uint64_t)when * US_PER_S : 0;
	else
		return !cli_usage_error("invalid --since '%s': give a duration such as 10min, or a "
					"time such as 03:00 or '2027-01-31 03:00'",
					text);
	return true;
}

static int run_events(const struct request *request)
{
	struct table_options options = request_table_options(request);
	struct reader reader = {.json = options.json, .follow = request->options[OPT_FOLLOW]};
	size_t widths[ARRAY_COUNT(columns)] = {[EVENT_TIME] = 19, [EVENT_KIND] = KIND_WIDTH};

	if (request->options[OPT_SINCE] &&
	    !parse_since(request->options[OPT_SINCE], &reader.since_us))
		return EXIT_USAGE;
	reader.folded =
		!options.json && !options.output && !options.no_headings && isatty(STDOUT_FILENO);
	reader.table = table_new("events", columns, &options);
	if (!reader.table)
		return EXIT_USAGE;
	if (reader.follow)
		table_stream(reader.table, widths);

	int status = read_events(request->name, &reader);

	while (status == EXIT_SUCCESS && reader.follow) {
		status = pause_following();
		if (status == EXIT_SUCCESS)
			status = read_events(request->name, &reader);
	}
	if (status == EXIT_SUCCESS && !reader.folded)
		status = table_print(reader.table);
	else if (status == EXIT_SUCCESS && !*reader.day)
		puts("no events");
	table_free(reader.table);
	return status;
}

const struct command events_command = {
	.name = "events",
	.summary = "list past waits, deaths, errors and changes",
	.details =
		"List the pool's latest events, oldest first: long waits, deaths, deadlocks, slow\n"
		"or failed I/O, checkpoints, resizes, recoveries and changed settings.",
	.options = TAKES(OPT_FOLLOW) | TAKES(OPT_SINCE),
	.pool_use = POOL_NAMED,
	.columns = columns,
	.run = run_events,
};
