/* Reading the histograms of durations. */
#ifndef LIB_ADMIN_HISTOGRAMS_H
#define LIB_ADMIN_HISTOGRAMS_H

#include "lib/base/handle.h"

/* Visits the median and the 99th percentile of each histogram, as statistics. */
int histograms_visit_percentiles(const struct segment *seg,
				 int (*visit)(const struct bp_stat_info *stat, void *arg),
				 void *arg);
void histograms_reset(struct segment *seg);

#endif
