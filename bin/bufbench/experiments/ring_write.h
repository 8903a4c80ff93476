/* The parts of the ring experiment that change pages. */
#ifndef BUFBENCH_EXPERIMENTS_RING_WRITE_H
#define BUFBENCH_EXPERIMENTS_RING_WRITE_H

#include "harness.h"

extern const struct part ring_load, ring_vacuum, ring_log;

#endif
