/* What the parts of the ring experiment share. */
#ifndef BUFBENCH_EXPERIMENTS_RING_SCAN_H
#define BUFBENCH_EXPERIMENTS_RING_SCAN_H

#include "harness.h"

uint64_t ring_pool_buffers(const struct harness *harness);
/*
 * Adds a trial. `ring` is a number, "auto", or NULL where there is no scan. The file is `pools`
 * times the pool's size.
 */
struct trial *ring_trial(struct harness *harness, bool direct, const char *ring, uint64_t pools);
int ring_scan_open(const struct trial *trial, bp_file *file, unsigned mode, bp_scan **scan);
/* Reports and returns 1 unless a scan gave as many pages as the trial's file has. */
int ring_check_count(const struct trial *trial, uint64_t pages);
/* Runs a whole scan. `visit` puts each page, whatever its result. */
int ring_scan(const struct trial *trial, bp_file *file, unsigned mode,
	      int (*visit)(bp_page *page, void *arg), void *arg);

#endif
