/* A progress bar on standard error, if that is a terminal. */
#include "progress.h"

#include <string.h>
#include <unistd.h>

enum {
	BAR_WIDTH = 40
};

static int shown = -1; /* The percentage last drawn; -1 if the line is empty. */

void progress_show(uint64_t done, uint64_t total)
{
	int percent = (int)percent_of(done, total);
	char bar[BAR_WIDTH + 1] = "";

	if (percent == shown || !isatty(STDERR_FILENO))
		return;
	memset(bar, '#', (size_t)percent * BAR_WIDTH / 100);
	fprintf(stderr, "\r[%-*s] %3d%%", BAR_WIDTH, bar, percent);
	shown = percent;
}

void progress_clear(void)
{
	if (shown >= 0)
		fputs("\r\033[K", stderr);
	shown = -1;
}

int progress_of_backup(const struct bp_backup_progress *progress, void *unused)
{
	(void)unused;
	if (progress->left_out) {
		progress_clear();
		cli_warn("left out '%s': %s", progress->path, progress->left_out);
	} else {
		progress_show(progress->done_bytes, progress->total_bytes);
	}
	return stop_signal;
}
