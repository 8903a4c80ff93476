/* The parts of the ring experiment that write: bulk load, vacuum, and vacuum with a log. */
#include "ring.h"

#include <string.h>

#define FILE_POOLS 2
#define RECORD_BYTES 64

struct log {
	bp_file *file;
	uint64_t end;
};

static int plan(struct lab *lab)
{
	static const char *const rings[] = {"0", "8", "32", "128", "auto"};

	for (int direct = 0; direct < lab->io_kinds; direct++) {
		for (size_t i = 0; i < ARRAY_COUNT(rings); i++) {
			struct trial *trial = ring_trial(lab, direct, rings[i], FILE_POOLS);

			trial->base = trial - i;
		}
	}
	return 0;
}

/* The sync counts too, since a larger ring only puts writes off. */
static int measure(struct lab *lab, struct trial *trial, const char *dir, unsigned mode,
		   int (*visit)(bp_page *page, void *arg), void *arg)
{
	bp_file *file;

	return rig_file(lab->rigs, dir, "table", BP_RDWR | BP_CREATE | trial_io(trial), &file) ||
	       trial_begin(trial, lab->rigs->pool) || ring_scan(trial, file, mode, visit, arg) ||
	       cli_status(bp_sync(file)) || trial_end(trial, lab->rigs->pool);
}

static int load_page(bp_page *page, void *arg)
{
	(void)arg;
	memset(page->data, ' ', LAB_PAGE);
	page_stamp(page->data, page->number);
	bp_put(page);
	return stop_signal != 0;
}

static int run_load(struct lab *lab, struct trial *trial)
{
	return rig_open(lab, lab->rigs, ring_pool_buffers(lab), NULL) ||
	       measure(lab, trial, lab->rigs->dir, BP_OVERWRITE, load_page, NULL);
}

static int vacuum_page(bp_page *page, void *arg)
{
	int failed = page_change(page);

	(void)arg;
	bp_put(page);
	return failed;
}

static int open_rig(struct lab *lab, const struct trial *trial)
{
	return rig_open(lab, lab->rigs, ring_pool_buffers(lab), NULL) ||
	       lab_fill(lab->dir, "table", (uint64_t)FIGURE(trial, pages));
}

static int run_vacuum(struct lab *lab, struct trial *trial)
{
	return open_rig(lab, trial) || measure(lab, trial, lab->dir, BP_EDIT, vacuum_page, NULL);
}

static int vacuum_with_log(bp_page *page, void *arg)
{
	struct log *log = arg;
	size_t offset = log->end % LAB_PAGE;
	bp_page tail;

	if (cli_status(offset ? bp_get(log->file, log->end / LAB_PAGE, BP_EDIT, &tail)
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

static int run_log(struct lab *lab, struct trial *trial)
{
	struct log log = {0};

	return open_rig(lab, trial) ||
	       rig_file(lab->rigs, lab->rigs->dir, "log", BP_RDWR | BP_CREATE | trial_io(trial),
			&log.file) ||
	       measure(lab, trial, lab->dir, BP_EDIT, vacuum_with_log, &log);
}

const struct part ring_load = {
	{"load", "a bulk load of twice the pool, and a sync",
	 "direct,ring,pages,reads,writes,write_calls,ring_reuses,seconds,relative", FIG_seconds},
	3,
	plan,
	run_load,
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
