/* Sets up the scans that every part of the ring experiment measures. */
#include "ring_scan.h"

#include <inttypes.h>

uint64_t ring_pool_buffers(const struct harness *harness)
{
	if (harness->published)
		return 400 * MIB / PAGE_BYTES;
	return harness->quick ? 512 : 2048;
}

struct trial *ring_trial(struct harness *harness, bool direct, const char *ring, uint64_t pools)
{
	struct trial *trial = trial_add(harness, direct);

	LABEL(trial, ring) = ring;
	FIGURE(trial, pages) = (double)(pools * ring_pool_buffers(harness));
	return trial;
}

int ring_scan_open(const struct trial *trial, bp_file *file, unsigned mode, bp_scan **scan)
{
	uint64_t size;
	int ring = parse_count(LABEL(trial, ring), &size) ? BP_RING_AUTO : (int)size;

	return cli_status(bp_scan_open(file, 0, (uint64_t)FIGURE(trial, pages), mode, ring, scan));
}

int ring_check_count(const struct trial *trial, uint64_t pages)
{
	if (pages == (uint64_t)FIGURE(trial, pages))
		return 0;
	return cli_error("a scan gave %" PRIu64 " pages of %.0f", pages, FIGURE(trial, pages));
}

int ring_scan(const struct trial *trial, bp_file *file, unsigned mode,
	      int (*visit)(bp_page *page, void *arg), void *arg)
{
	uint64_t pages = 0;
	bp_scan *scan;
	bp_page page;
	int result;

	if (ring_scan_open(trial, file, mode, &scan))
		return 1;
	while ((result = bp_scan_next(scan, &page)) > 0 && !visit(&page, arg))
		pages++;

	int failed = cli_status(result) || result > 0 || ring_check_count(trial, pages);

	return cli_status(bp_scan_close(scan)) || failed;
}
