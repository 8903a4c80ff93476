/* The parts of the ring experiment that write: bulk load, vacuum, and vacuum with a log. */
#include "ring_write.h"

#include "ring_scan.h"

#include <string.h>

#define FILE_POOLS 2
#define RECORD_BYTES 64

struct log {
	bp_file *file;
	uint64_t end;
};

static int plan(struct harness *harness)
{
	static const char *const rings[] = {"0", "8", "32", "128", "auto"};

	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (size_t i = 0; i < ARRAY_COUNT(rings); i++) {
			struct trial *trial = ring_trial(harness, direct, rings[i], FILE_POOLS);

			trial->base = trial - i;
		}
	}
	return 0;
}

/* The final sync is timed too, since a larger ring only puts writes off. */
static int measure(struct harness *harness, struct trial *trial, const char *dir, unsigned mode,
		   int (*visit)(bp_page *page, void *arg), void *arg)
{
	bp_file *file;

	return fixture_file(harness->fixtures, dir, "table", BP_RDWR | BP_CREATE | trial_io(trial),
			    &file) ||
	       trial_begin(trial, harness->fixtures->pool) ||
	       ring_scan(trial, file, mode, visit, arg) || cli_status(bp_sync(file)) ||
	       trial_end(trial, harness->fixtures->pool);
}

static int load_page(bp_page *page, void *arg)
{
	(void)arg;
	memset(page->data, ' ', PAGE_BYTES);
	page_set_number(page->data, page->number);
	bp_put(page);
	return stop_signal != 0;
}

static int run_workers(struct harness *harness, struct trial *trial)
{
	return fixture_open(harness, harness->fixtures, ring_pool_buffers(harness), NULL) ||
	       measure(harness, trial, harness->fixtures->dir, BP_OVERWRITE, load_page, NULL);
}

static int vacuum_page(bp_page *page, void *arg)
{
	int failed = page_change(page);

	(void)arg;
	bp_put(page);
	return failed;
}

static int open_fixture(struct harness *harness, const struct trial *trial)
{
	return fixture_open(harness, harness->fixtures, ring_pool_buffers(harness), NULL) ||
	       numbered_file_create(harness->dir, "table", (uint64_t)FIGURE(trial, pages));
}

static int run_vacuum(struct harness *harness, struct trial *trial)
{
	return open_fixture(harness, trial) ||
	       measure(harness, trial, harness->dir, BP_EDIT, vacuum_page, NULL);
}

static int vacuum_with_log(bp_page *page, void *arg)
{
	struct log *log = arg;
	size_t offset = log->end % PAGE_BYTES;
	bp_page tail;

	if (cli_status(offset ? bp_get(log->file, log->end / PAGE_BYTES, BP_EDIT, &tail)
			      : bp_append(log->file, &tail))) {
		bp_undo(page);
		return 1;
	}

	int failed = (offset && cli_status(bp_edit(&tail, offset, RECORD_BYTES))) ||
		     page_change(page) || cli_status(bp_write_after(page, log->file));

	if (failed) {
		bp_undo(&tail);
		bp_undo(page);
		return 1;
	}
	memcpy((char *)tail.data + offset, page->data, RECORD_BYTES);
	log->end += RECORD_BYTES;
	return cli_status(bp_put_all((bp_page *[]){&tail, page}, 2));
}

static int run_log(struct harness *harness, struct trial *trial)
{
	struct log log = {0};

	return open_fixture(harness, trial) ||
	       fixture_file(harness->fixtures, harness->fixtures->dir, "log",
			    BP_RDWR | BP_CREATE | trial_io(trial), &log.file) ||
	       measure(harness, trial, harness->dir, BP_EDIT, vacuum_with_log, &log);
}

const struct part ring_load = {
	{"load", "a bulk load of twice the pool, and a sync",
	 "direct,ring,pages,reads,writes,write_calls,ring_reuses,seconds,relative", FIG_seconds},
	3,
	plan,
	run_workers,
};

const struct part ring_vacuum = {
	{"vacuum", "a change to every page of a file twice the pool, and a sync",
	 "direct,ring,pages,read_calls,writes,write_calls,ring_reuses,seconds,relative",
	 FIG_seconds},
	3,
	plan,
	run_vacuum,
};

const struct part ring_log = {
	{"log", "that vacuum, with a log record that must be stored before each page",
	 "direct,ring,pages,log_syncs,ring_log_syncs,ring_growths,seconds,relative", FIG_seconds},
	3,
	plan,
	run_log,
};
