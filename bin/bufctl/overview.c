/* Shows a pool's statistics on a terminal: what an operator asks first, and then groups. */
#include "fold.h"
#include "snapshot.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum {
	LABEL_WIDTH = 11
};

/* Each list has the names of statistics, with a space on both sides of each. */
static const struct group {
	const char *label;
	const char *usual; /* These are shown unless they are 0. */
	const char *more;  /* These are shown with --all. */
} groups[] = {
	{"Pool", " used held threads files ",
	 " name policy size_bytes max_size_bytes page_size buffers dirty max_threads max_files "
	 "created stats_reset resizes "},
	{"Gets", " hits misses evictions ", " buffers_alloc "},
	{"Reads", " reads read_p50_us read_p99_us io_method ", " read_calls read_time_us "},
	{"Writes", " writes write_p50_us write_p99_us ", " write_calls write_time_us "},
	{"Written by", " buffers_backend buffers_clean buffers_checkpoint buffers_sync ", " "},
	{"Syncs", " fsyncs sync_p50_us sync_p99_us ",
	 " fsync_time_us buffers_backend_fsync log_syncs "},
	{"bgwriter", " checkpoints_timed checkpoints_req ", " bgwriter maxwritten_clean "},
	{"Journals", " journal_bytes journal_lag_bytes journal_lag_us journal_syncs ",
	 " journals journal_written_bytes journal_sync_time_us journal_checkpoints "
	 "journal_recoveries "},
	{"Scans", " ", " ring_reuses ring_log_syncs ring_growths scans_joined "},
	{"Compressed", " compress_bytes compress_pages compress_hits ",
	 " compress_ratio_percent compress_stores compress_ahead compress_stored_bytes "
	 "compress_rejects compress_skips "},
	{"Locks", " ", " lock_waits lock_wait_p50_us lock_wait_p99_us "},
	{"Mishaps", " deaths deadlocks write_errors pages_discarded ",
	 " sync_errors unwritable doubtful "},
	{"Other", " ", " "},
};

static void print_label(const char *label)
{
	printf(cli_colour() ? "\033[1m%-*s\033[0m" : "%-*s", LABEL_WIDTH, label);
}

static bool is_listed(const char *list, const char *name)
{
	char *word = cli_format(" %s ", name);
	bool listed = strstr(list, word);

	free(word);
	return listed;
}

static const struct group *group_of(const char *name)
{
	const struct group *group = groups;

	while (group < groups + ARRAY_COUNT(groups) - 1 && !is_listed(group->usual, name) &&
	       !is_listed(group->more, name))
		group++;
	return group;
}

const char *format_time(char buffer[FORMAT_MAX], uint64_t since_epoch)
{
	time_t seconds = (time_t)since_epoch;
	struct tm local;

	return seconds != 0 && localtime_r(&seconds, &local) &&
			       strftime(buffer, FORMAT_MAX, "%FT%T%z", &local)
		       ? buffer
		       : "never";
}

static const char *format_stat(char buffer[FORMAT_MAX], const struct bp_stat_info *stat)
{
	switch (stat->unit) {
	case BP_UNIT_TEXT:
		return stat->text;
	case BP_UNIT_BYTES:
		return format_size(buffer, stat->value);
	case BP_UNIT_MICROSECONDS:
		return format_duration(buffer, stat->value);
	case BP_UNIT_TIME:
		return format_time(buffer, stat->value);
	case BP_UNIT_BOOLEAN:
		return stat->value ? "yes" : "no";
	default:
		snprintf(buffer, FORMAT_MAX, "%" PRIu64, stat->value);
		return buffer;
	}
}

/* Prints the group's statistics one after another, and breaks lines only between two. */
static void print_group(const struct snapshot *now, const struct group *group, bool all,
			size_t columns)
{
	size_t used = 0;

	for (const struct bp_stat_info *stat = now->stats; stat < now->stats + now->stat_count;
	     stat++) {
		char buffer[FORMAT_MAX];

		if (all ? group_of(stat->name) != group
			: !is_listed(group->usual, stat->name) || !(stat->value || stat->text))
			continue;
		const char *value = format_stat(buffer, stat);
		/* A duration is shown in a unit of its own. */
		size_t name_length =
			strlen(stat->name) - (ends_with(stat->name, "_us") ? strlen("_us") : 0);
		size_t length = name_length + 1 + strlen(value);

		if (used == 0)
			print_label(group->label);
		else if (used + 2 + length < columns)
			fputs(", ", stdout);
		else
			printf(",\n%*s", LABEL_WIDTH, "");
		used = (used && used + 2 + length < columns ? used + 2 : LABEL_WIDTH) + length;
		printf("%.*s %s", (int)name_length, stat->name, value);
	}
	if (used)
		putchar('\n');
}

static void print_waits(const struct snapshot *now)
{
	char median[FORMAT_MAX];
	char high[FORMAT_MAX];
	size_t waiting = 0;

	for (size_t i = 0; i < now->thread_count; i++)
		waiting += now->threads[i].wait_for != NULL;
	print_label("Waits");
	printf("%zu now, %" PRIu64 " so far", waiting, snapshot_value(now, "lock_waits"));
	if (snapshot_value(now, "lock_waits"))
		printf("; half within %s, 99%% within %s",
		       format_duration(median, snapshot_value(now, "lock_wait_p50_us")),
		       format_duration(high, snapshot_value(now, "lock_wait_p99_us")));
	putchar('\n');
}

static void print_trouble(const char *text, void *count)
{
	print_label((*(int *)count)++ ? "" : "Trouble");
	fputs(cli_colour() ? "\033[1;31m" : "", stdout);
	print_folded(text, LABEL_WIDTH);
	puts(cli_colour() ? "\033[0m" : "");
}

static void print_health(const struct snapshot *now)
{
	double hit_percent = snapshot_hit_percent(NULL, now);
	char size[FORMAT_MAX];
	int troubles = 0;

	printf("%s: %s, %s\n", snapshot_stat(now, "name")->text,
	       format_size(size, snapshot_value(now, "size_bytes")),
	       snapshot_stat(now, "policy")->text);
	print_label("Hit ratio");
	if (isnan(hit_percent))
		puts("no gets yet");
	else
		printf("%.2f%%\n", hit_percent);
	print_label("Dirty");
	printf("%.1f%%: %" PRIu64 " of %" PRIu64 " buffers\n",
	       percent_of(snapshot_value(now, "dirty"), snapshot_value(now, "buffers")),
	       snapshot_value(now, "dirty"), snapshot_value(now, "buffers"));
	print_waits(now);
	each_warning(NULL, now, false, print_trouble, &troubles);
	if (!troubles) {
		print_label("Trouble");
		puts("none now; 'bufctl events' shows the past");
	}
}

void print_overview(const struct snapshot *now, bool all)
{
	if (!all) {
		print_health(now);
		putchar('\n');
	}
	for (const struct group *group = groups; group < groups + ARRAY_COUNT(groups); group++)
		print_group(now, group, all, terminal_columns());
	/* All the statistics are more than a screen, and would scroll the main lines away. */
	if (all) {
		putchar('\n');
		print_health(now);
	}
}
