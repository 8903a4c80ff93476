/* bufctl top: shows a pool's activity on a live screen. */
#include "files.h"
#include "fold.h"
#include "snapshot.h"

#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	HISTORY = 512
};

struct screen {
	struct snapshot before;
	struct snapshot now;
	double hit_percent[HISTORY]; /* The newest first; NAN where there is none. */
	double dirty_percent[HISTORY];
	uint64_t interval_ns;
	int row; /* The next row to be drawn. */
	bool colour;
};

enum {
	LABEL_WIDTH = 10,
	SCALE_WIDTH = 5,
	/* On fewer lines, the graphs would crowd out the warnings and lists. */
	LEAST_LINES_FOR_GRAPHS = 18
};

enum {
	PAIR_ALARM = 1,
	PAIR_HITS,
	PAIR_DIRT
};

/* A file or a thread, and how busy it was. */
struct ranked {
	const void *info;
	uint64_t hits;
	uint64_t misses;
	bool urgent;
};

/* The caller has started curses. */
static void screen_choose_colours(struct screen *screen)
{
	screen->colour =
		cli_colour() && has_colors() && start_color() == OK && use_default_colors() == OK;
	if (screen->colour) {
		init_pair(PAIR_ALARM, COLOR_RED, -1);
		init_pair(PAIR_HITS, COLOR_GREEN, -1);
		init_pair(PAIR_DIRT, COLOR_YELLOW, -1);
	}
}

static attr_t colour(const struct screen *screen, int pair)
{
	return screen->colour ? (attr_t)COLOR_PAIR(pair) : A_NORMAL;
}

/* The caller passes printable text. What passes the edge lands on the rows below, and is wiped. */
static void draw_line(struct screen *screen, attr_t attributes, const char *text, size_t length)
{
	if (screen->row >= LINES)
		return;
	attrset(attributes);
	mvaddnstr(screen->row, 0, text, (int)length);
	if (attributes & A_REVERSE && getcury(stdscr) == screen->row)
		hline(' ' | attributes, COLS);
	attrset(A_NORMAL);
	if (move(++screen->row, 0) == OK)
		clrtobot();
}

CLI_PRINTF(3)
static void draw_labelled(struct screen *screen, const char *label, const char *format, ...)
{
	char text[256];
	int row = screen->row;
	int used = snprintf(text, sizeof(text), "%-*s", LABEL_WIDTH, label);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, sizeof(text) - (size_t)used, format, args);
	va_end(args);
	draw_line(screen, A_NORMAL, text, strlen(text));
	mvchgat(row, 0, LABEL_WIDTH, A_BOLD, 0, NULL);
}

/* Formats a count as "9999", "12.3k" or "45.6M". */
static const char *brief(char buffer[FORMAT_MAX], uint64_t count)
{
	if (count < 10000)
		snprintf(buffer, FORMAT_MAX, "%" PRIu64, count);
	else if (count < 999950)
		snprintf(buffer, FORMAT_MAX, "%.1fk", (double)count / 1e3);
	else
		snprintf(buffer, FORMAT_MAX, "%.1fM", (double)count / 1e6);
	return buffer;
}

#define BRIEF(count) brief((char[FORMAT_MAX]){0}, count)
#define RATE(name) BRIEF(snapshot_rate(&screen->before, &screen->now, name))
#define VALUE(name) snapshot_value(&screen->now, name)

static void draw_journals(struct screen *screen)
{
	char size[FORMAT_MAX];
	char lag[FORMAT_MAX];
	char age[FORMAT_MAX];

	draw_labelled(screen, "Journals", "%" PRIu64 ": %s; %s unsynced, for %s; %s syncs/s",
		      VALUE("journals"), format_size(size, VALUE("journal_bytes")),
		      format_size(lag, VALUE("journal_lag_bytes")),
		      format_duration(age, VALUE("journal_lag_us")), RATE("journal_syncs"));
}

static void draw_summary(struct screen *screen)
{
	char title[256];
	char size[FORMAT_MAX];
	char interval[FORMAT_MAX];
	char ratio[FORMAT_MAX] = "";
	uint64_t checkpoints = VALUE("checkpoints_timed") + VALUE("checkpoints_req");

	snprintf(title, sizeof(title), " %s: %s, %s; every %s; q quits",
		 snapshot_stat(&screen->now, "name")->text, format_size(size, VALUE("size_bytes")),
		 snapshot_stat(&screen->now, "policy")->text,
		 format_duration(interval, screen->interval_ns / NS_PER_US));
	draw_line(screen, A_REVERSE, title, strlen(title));
	if (!isnan(screen->hit_percent[0]))
		snprintf(ratio, sizeof(ratio), "; hit ratio %.1f%%", screen->hit_percent[0]);
	draw_labelled(screen, "Buffers",
		      "%" PRIu64 ": %.0f%% used, %" PRIu64 " dirty (%.1f%%), %" PRIu64 " held",
		      VALUE("buffers"), percent_of(VALUE("used"), VALUE("buffers")), VALUE("dirty"),
		      screen->dirty_percent[0], VALUE("held"));
	draw_labelled(screen, "Gets/s", "%s hits, %s misses%s", RATE("hits"), RATE("misses"),
		      ratio);
	draw_labelled(screen, "I/O/s", "%s reads, %s writes (%s by workers), %s fsyncs",
		      RATE("reads"), RATE("writes"), RATE("buffers_backend"), RATE("fsyncs"));
	draw_labelled(screen, "bgwriter", "%s; cleans %s/s; %" PRIu64 " checkpoint%s, writing %s/s",
		      VALUE("bgwriter") ? "running" : "not running", RATE("buffers_clean"),
		      checkpoints, plural((int64_t)checkpoints), RATE("buffers_checkpoint"));
	if (VALUE("journals"))
		draw_journals(screen);
}

/* Time runs to the right. The scale spans the values shown, in steps of 10%. */
static void draw_graph(struct screen *screen, const char *label, const double *history, int pair)
{
	static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const letters[] = {" ", "_", "_", ".", "-", "-", "=", "=", "#"};
	const char *const *cells = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : letters;
	int height = MAX(2, LINES / 10);
	int width = MIN(COLS - LABEL_WIDTH - SCALE_WIDTH - 1, HISTORY);
	int low = 90;
	int high = 10;

	for (int age = 0; age < width; age++)
		if (!isnan(history[age])) {
			low = MIN(low, (int)history[age] / 10 * 10);
			high = MAX(high, (int)(history[age] + 9.999) / 10 * 10);
		}
	/* These are the bounds' first values, so there is nothing to plot. */
	if (low == 90 && high == 10) {
		low = 0;
		high = 100;
	}
	if (low >= high)
		low = high - 10;
	for (int level = height - 1; level >= 0 && screen->row < LINES; level--) {
		if (level == 0 || level == height - 1)
			draw_labelled(screen, level ? label : "", "%3d%%", level ? high : low);
		else
			screen->row++;
		attrset(colour(screen, pair));
		for (int age = 0; age < width; age++) {
			if (isnan(history[age]))
				continue;

			int eighths = MAX(
				1, (int)((history[age] - low) / (high - low) * height * 8 + 0.5));

			mvaddstr(screen->row - 1, LABEL_WIDTH + SCALE_WIDTH + width - 1 - age,
				 cells[MAX(0, MIN(8, eighths - level * 8))]);
		}
		attrset(A_NORMAL);
	}
}

/* Returns the columns that a line has after `indent`. */
static size_t room_after(int indent)
{
	return (size_t)MAX(COLS - indent - 1, 1);
}

static void draw_warning(const char *warning, void *arg)
{
	struct screen *screen = arg;
	char *printable = cli_printable(warning);
	const char *next = printable;
	int rows = LINES >= LEAST_LINES_FOR_GRAPHS ? 2 : 1;

	for (int row = 0; row < rows && *next; row++) {
		const char *line = next;
		bool last = row == rows - 1;
		size_t length = fold_line(line, room_after(last ? (int)strlen("! ...") : 2), &next);
		char *text = cli_format("%c %.*s%s", row ? ' ' : '!', (int)length, line,
					last && *next ? "..." : "");

		draw_line(screen, A_BOLD | colour(screen, PAIR_ALARM), text, strlen(text));
		free(text);
	}
	free(printable);
}

static int rows_of_event(const char *text)
{
	int rows = 0;

	for (; *text; rows++)
		fold_line(text, room_after(LABEL_WIDTH), &text);
	return rows;
}

/* Draws the latest event, and those before it that fit whole. */
static void draw_events(struct screen *screen, int rows)
{
	for (size_t i = 0; i < LATEST_EVENTS && screen->now.events[i]; i++) {
		char *printable = cli_printable(screen->now.events[i]);

		if (i > 0 && rows_of_event(printable) > rows)
			rows = 0;
		for (const char *line = printable, *next; *line && rows > 0; line = next, rows--)
			draw_labelled(screen, i == 0 && line == printable ? "Events" : "", "%.*s",
				      (int)fold_line(line, room_after(LABEL_WIDTH), &next), line);
		free(printable);
	}
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left;
	const struct ranked *b = right;

	if (a->urgent != b->urgent)
		return a->urgent ? -1 : 1;
	if (a->hits + a->misses != b->hits + b->misses)
		return a->hits + a->misses > b->hits + b->misses ? -1 : 1;
	return (a->info > b->info) - (a->info < b->info);
}

/* Draws and frees the table, whose rows are the first entries of `ranked`. */
static void draw_table(struct screen *screen, struct table *table, const struct ranked *ranked,
		       size_t rows)
{
	char *text = table_render(table, (size_t)MAX(COLS - 1, 1));
	const char *line = text;

	for (size_t i = 0; *line && i <= rows; i++) {
		size_t length = strcspn(line, "\n");
		attr_t attributes = i == 0 ? A_REVERSE : A_NORMAL;

		if (i > 0 && ranked[i - 1].urgent)
			attributes = A_BOLD | colour(screen, PAIR_ALARM);
		draw_line(screen, attributes, line, length);
		line += length + (line[length] != '\0');
	}
	free(text);
	table_free(table);
}

/* Drops folders from the front of the path until it fits. */
static const char *path_tail(const char *path, int room)
{
	for (const char *slash; (int)strlen(path) > room && (slash = strchr(path, '/'));)
		path = slash + 1;
	return path;
}

static struct ranked rank_file(const struct screen *screen, const struct bp_file_info *file)
{
	struct ranked ranked = {file, file->hits, file->misses,
				file->write_error || file->sync_error || file->doubtful};

	for (size_t i = 0; i < screen->before.file_count; i++)
		if (screen->before.files[i].id == file->id) {
			ranked.hits = growth(screen->before.files[i].hits, file->hits);
			ranked.misses = growth(screen->before.files[i].misses, file->misses);
		}
	return ranked;
}

static void draw_files(struct screen *screen, size_t rows)
{
	static const struct column columns[] = {
		{.name = "hits/s", .type = COLUMN_NUMBER},
		{.name = "misses/s", .type = COLUMN_NUMBER},
		{.name = "size", .type = COLUMN_BYTES},
		{.name = "cached%", .type = COLUMN_NUMBER},
		{.name = "dirty", .type = COLUMN_NUMBER},
		{.name = "file"},
		{0},
	};
	const struct snapshot *now = &screen->now;
	struct ranked *ranked = cli_allocated(calloc(now->file_count + 1, sizeof(*ranked)));
	struct table *table = table_new("files", columns, &(struct table_options){0});
	uint64_t page_size = VALUE("page_size");

	for (size_t i = 0; i < now->file_count; i++)
		ranked[i] = rank_file(screen, &now->files[i]);
	qsort(ranked, now->file_count, sizeof(*ranked), compare_ranked);
	for (size_t i = 0; i < rows; i++) {
		const struct bp_file_info *file = ranked[i].info;

		table_add_row(table);
		table_set_text(table, 0, BRIEF(per_second(&screen->before, now, ranked[i].hits)));
		table_set_text(table, 1, BRIEF(per_second(&screen->before, now, ranked[i].misses)));
		table_set_number(table, 2, file->size_bytes);
		table_set_real(
			table, 3,
			percent_of(file->cached, (file->size_bytes + page_size - 1) / page_size),
			1);
		table_set_number(table, 4, file->dirty);
		table_set_text(table, 5, path_tail(file->path, COLS - 44));
	}
	draw_table(screen, table, ranked, rows);
	free(ranked);
}

/* Only a long wait counts as stuck, since short waits are normal. */
static bool is_stuck(const struct screen *screen, const struct bp_thread_info *thread)
{
	return thread->wait_for && thread->wait_microseconds * NS_PER_US >= screen->interval_ns / 2;
}

static bool is_blocker(const struct screen *screen, const struct bp_thread_info *thread)
{
	for (size_t i = 0; i < screen->now.thread_count; i++)
		if (screen->now.threads[i].blocker_slot == thread->slot &&
		    is_stuck(screen, &screen->now.threads[i]))
			return true;
	return false;
}

static struct ranked rank_thread(const struct screen *screen, const struct bp_thread_info *thread)
{
	struct ranked ranked = {thread, thread->hits, thread->misses, is_blocker(screen, thread)};

	for (size_t i = 0; i < screen->before.thread_count; i++) {
		const struct bp_thread_info *old = &screen->before.threads[i];

		if (old->slot == thread->slot && old->tid == thread->tid) {
			ranked.hits = growth(old->hits, thread->hits);
			ranked.misses = growth(old->misses, thread->misses);
		}
	}
	return ranked;
}

static void draw_threads(struct screen *screen, size_t rows)
{
	static const struct column columns[] = {
		{.name = "hits/s", .type = COLUMN_NUMBER},
		{.name = "misses/s", .type = COLUMN_NUMBER},
		{.name = "held", .type = COLUMN_NUMBER},
		{.name = "pid", .type = COLUMN_NUMBER},
		{.name = "worker"},
		{.name = "state"},
		{0},
	};
	const struct snapshot *now = &screen->now;
	struct ranked *ranked = cli_allocated(calloc(now->thread_count + 1, sizeof(*ranked)));
	struct table *table = table_new("threads", columns, &(struct table_options){0});

	for (size_t i = 0; i < now->thread_count; i++)
		ranked[i] = rank_thread(screen, &now->threads[i]);
	qsort(ranked, now->thread_count, sizeof(*ranked), compare_ranked);
	for (size_t i = 0; i < rows; i++) {
		const struct bp_thread_info *thread = ranked[i].info;
		char state[96] = "";

		if (ranked[i].urgent)
			snprintf(state, sizeof(state), "BLOCKS others");
		else if (thread->wait_for && thread->blocker_pid)
			snprintf(state, sizeof(state), "waits: %s, behind %d", thread->wait_for,
				 thread->blocker_pid);
		else if (thread->wait_for)
			snprintf(state, sizeof(state), "waits: %s", thread->wait_for);
		table_add_row(table);
		table_set_text(table, 0, BRIEF(per_second(&screen->before, now, ranked[i].hits)));
		table_set_text(table, 1, BRIEF(per_second(&screen->before, now, ranked[i].misses)));
		table_set_number(table, 2, thread->held);
		table_set_number(table, 3, (uint64_t)thread->pid);
		table_set_text(table, 4, thread->command);
		table_set_text(table, 5, state);
	}
	draw_table(screen, table, ranked, rows);
	free(ranked);
}

/* The caller has started curses. */
static void screen_draw(struct screen *screen)
{
	erase();
	screen->row = 0;
	draw_summary(screen);
	if (LINES >= LEAST_LINES_FOR_GRAPHS) {
		draw_graph(screen, "Hit ratio", screen->hit_percent, PAIR_HITS);
		draw_graph(screen, "Dirty", screen->dirty_percent, PAIR_DIRT);
	}
	draw_events(screen, LINES >= LEAST_LINES_FOR_GRAPHS ? LINES / 6 : 0);
	each_warning(&screen->before, &screen->now, true, draw_warning, screen);

	/* Each list gets half of the remaining rows, plus any that the other does not need. */
	size_t room = (size_t)MAX(LINES - screen->row - 4, 0);
	size_t files = MIN(screen->now.file_count, room - MIN(screen->now.thread_count, room / 2));
	size_t threads = MIN(screen->now.thread_count, room - files);

	screen->row++;
	draw_files(screen, files);
	screen->row++;
	draw_threads(screen, threads);
	refresh();
}

#define INSTEAD "try 'bufctl stat --interval 1s'"

enum {
	KEY_WAIT_MS = 200
};

static void remember(double *history, double value)
{
	memmove(history + 1, history, (HISTORY - 1) * sizeof(*history));
	history[0] = value;
}

static int advance(struct screen *screen, const char *name)
{
	snapshot_free(&screen->before);
	screen->before = screen->now;

	int err = snapshot_visit(name, SNAPSHOT_ALL | SNAPSHOT_EVENTS, &screen->now);

	if (err < 0 || screen->before.stat_count == 0)
		return err;
	remember(screen->hit_percent, snapshot_hit_percent(&screen->before, &screen->now));
	remember(screen->dirty_percent, percent_of(snapshot_value(&screen->now, "dirty"),
						   snapshot_value(&screen->now, "buffers")));
	return 0;
}

/* A hangup need not send us a signal, but isatty() fails after it. */
static bool has_terminal(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* Returns false when top should exit. */
static bool await_interval(struct screen *screen)
{
	uint64_t due = screen->now.time_ns + screen->interval_ns;

	do {
		uint64_t now = now_ns();

		timeout(now < due ? (int)MIN((due - now) / NS_PER_MS + 1, KEY_WAIT_MS) : 0);

		int key = getch();

		if (key == 'q' || key == 'Q' || stop_signal || !has_terminal())
			return false;
		if (key == KEY_RESIZE || key == '\f') {
			clearok(stdscr, true);
			screen_draw(screen);
		}
	} while (now_ns() < due);
	return true;
}

static int watch(struct screen *screen, const char *name)
{
	int err;

	if (!tigetstr("cup")) {
		endwin();
		return cli_error("this terminal cannot move its cursor; " INSTEAD);
	}
	cbreak();
	noecho();
	curs_set(0);
	screen_choose_colours(screen);
	/* The first screen need not wait for a whole interval. */
	sleep_until(screen->now.time_ns + MIN(screen->interval_ns, 100 * NS_PER_MS));
	while ((err = advance(screen, name)) == 0) {
		screen_draw(screen);
		if (!await_interval(screen))
			break;
	}
	endwin();
	return cli_status(err);
}

static int run_top(const struct request *request)
{
	struct screen screen = {.interval_ns = NS_PER_S};

	if (!request_interval(request, &screen.interval_ns))
		return EXIT_USAGE;
	if (!has_terminal())
		return cli_error("top needs a terminal; " INSTEAD);
	for (size_t age = 0; age < HISTORY; age++)
		screen.hit_percent[age] = screen.dirty_percent[age] = NAN;
	stop_catch();

	int status = cli_status(advance(&screen, request->name));

	if (status == EXIT_SUCCESS && newterm(NULL, stdout, stdin))
		status = watch(&screen, request->name);
	else if (status == EXIT_SUCCESS)
		status = cli_error("cannot draw on this terminal: TERM is unset or unknown");
	snapshot_free(&screen.before);
	snapshot_free(&screen.now);
	return status;
}

const struct command top_command = {
	.name = "top",
	.summary = "watch a pool on a live screen",
	.details =
		"Show rates, the hit ratio and the dirt over time, bgwriter's state, the latest\n"
		"events, and the busiest files and workers, every second. q quits.",
	.options = TAKES(OPT_INTERVAL),
	.pool_use = POOL_NAMED,
	.run = run_top,
};
