/* Keeps snapshots of a pool's listings, from which rates are computed. */
#include "snapshot.h"

#include <math.h>
#include <string.h>
#include <time.h>

static const char *copy(const char *text)
{
	return text ? cli_allocated(strdup(text)) : NULL;
}

/* Makes room for one more element, by doubling the array. */
static void *grown(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	return cli_allocated(reallocarray(array, count ? 2 * count : 1, size));
}

static int keep_stat(const struct bp_stat_info *stat, void *arg)
{
	struct snapshot *snapshot = arg;
	struct bp_stat_info kept = *stat;

	kept.name = copy(stat->name);
	kept.help = copy(stat->help);
	kept.text = copy(stat->text);
	snapshot->stats = grown(snapshot->stats, snapshot->stat_count, sizeof(kept));
	snapshot->stats[snapshot->stat_count++] = kept;
	return 0;
}

static int keep_thread(const struct bp_thread_info *thread, void *arg)
{
	struct snapshot *snapshot = arg;
	struct bp_thread_info kept = *thread;

	kept.command = copy(thread->command);
	kept.wait_for = copy(thread->wait_for);
	kept.wait_path = copy(thread->wait_path);
	snapshot->threads = grown(snapshot->threads, snapshot->thread_count, sizeof(kept));
	snapshot->threads[snapshot->thread_count++] = kept;
	return 0;
}

static int keep_file(const struct bp_file_info *file, void *arg)
{
	struct snapshot *snapshot = arg;
	struct bp_file_info kept = *file;

	kept.path = copy(file->path);
	snapshot->files = grown(snapshot->files, snapshot->file_count, sizeof(kept));
	snapshot->files[snapshot->file_count++] = kept;
	return 0;
}

static int keep_event(const struct bp_event_info *event, void *arg)
{
	struct snapshot *snapshot = arg;
	time_t seconds = (time_t)(event->time_microseconds / 1000000);
	char when[FORMAT_MAX] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(when, sizeof(when), "%T", &local);
	free(snapshot->events[LATEST_EVENTS - 1]);
	memmove(snapshot->events + 1, snapshot->events, (LATEST_EVENTS - 1) * sizeof(char *));

	/* A screen has no room for the file's folders. */
	const char *path = event->path ? strstr(event->text, event->path) : NULL;

	snapshot->events[0] =
		path ? cli_format("%s %.*s%s", when, (int)(path - event->text), event->text,
				  path + (file_name_of(event->path) - event->path))
		     : cli_format("%s %s", when, event->text);
	return 0;
}

int snapshot_take(bp_pool *pool, unsigned parts, struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){.time_ns = now_ns()};

	int err = parts & SNAPSHOT_STATS ? bp_stats(pool, keep_stat, snapshot) : 0;

	if (err == 0 && (parts & SNAPSHOT_THREADS))
		err = bp_threads(pool, keep_thread, snapshot);
	if (err == 0 && (parts & SNAPSHOT_FILES))
		err = bp_files(pool, keep_file, snapshot);
	if (err == 0 && (parts & SNAPSHOT_EVENTS))
		err = bp_events(pool, 0, keep_event, snapshot);
	return err;
}

int snapshot_visit(const char *name, unsigned parts, struct snapshot *snapshot)
{
	bp_pool *pool;
	int err = bp_attach(name, &pool);

	*snapshot = (struct snapshot){0};
	if (err < 0)
		return err;
	err = snapshot_take(pool, parts, snapshot);
	bp_detach(pool);
	return err;
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->stat_count; i++) {
		free((void *)snapshot->stats[i].name);
		free((void *)snapshot->stats[i].help);
		free((void *)snapshot->stats[i].text);
	}
	for (size_t i = 0; i < snapshot->thread_count; i++) {
		free((void *)snapshot->threads[i].command);
		free((void *)snapshot->threads[i].wait_for);
		free((void *)snapshot->threads[i].wait_path);
	}
	for (size_t i = 0; i < snapshot->file_count; i++)
		free((void *)snapshot->files[i].path);
	for (size_t i = 0; i < LATEST_EVENTS; i++)
		free(snapshot->events[i]);
	free(snapshot->stats);
	free(snapshot->threads);
	free(snapshot->files);
	*snapshot = (struct snapshot){0};
}

const struct bp_stat_info *snapshot_stat(const struct snapshot *snapshot, const char *name)
{
	for (size_t i = 0; i < snapshot->stat_count; i++)
		if (strcmp(snapshot->stats[i].name, name) == 0)
			return &snapshot->stats[i];
	exit(cli_error("the library has no statistic '%s'", name));
}

uint64_t snapshot_value(const struct snapshot *snapshot, const char *name)
{
	return snapshot_stat(snapshot, name)->value;
}

const struct bp_thread_info *snapshot_longest_wait(const struct snapshot *snapshot)
{
	const struct bp_thread_info *longest = NULL;

	for (size_t i = 0; i < snapshot->thread_count; i++) {
		const struct bp_thread_info *thread = &snapshot->threads[i];

		if (thread->wait_for &&
		    (!longest || thread->wait_microseconds > longest->wait_microseconds))
			longest = thread;
	}
	return longest;
}

uint64_t snapshot_growth(const struct snapshot *before, const struct snapshot *now,
			 const char *name)
{
	/* After a reset, or in a new pool of this name, a counter may be past its old value. */
	bool continued = before && snapshot_value(before, "stats_reset") ==
					   snapshot_value(now, "stats_reset");

	return growth(continued ? snapshot_value(before, name) : 0, snapshot_value(now, name));
}

uint64_t per_second(const struct snapshot *before, const struct snapshot *now, uint64_t count)
{
	uint64_t elapsed = now->time_ns - before->time_ns;

	return elapsed ? (uint64_t)((double)count * NS_PER_S / (double)elapsed + 0.5) : 0;
}

uint64_t snapshot_rate(const struct snapshot *before, const struct snapshot *now, const char *name)
{
	return per_second(before, now, snapshot_growth(before, now, name));
}

double snapshot_hit_percent(const struct snapshot *before, const struct snapshot *now)
{
	uint64_t hits = snapshot_growth(before, now, "hits");
	uint64_t gets = hits + snapshot_growth(before, now, "misses");

	return gets ? 100 * (double)hits / (double)gets : NAN;
}
