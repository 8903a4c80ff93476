/* Controls the shim over the system calls of a suite that links libfault.la. */
#ifndef TESTS_SUPPORT_FAULT_H
#define TESTS_SUPPORT_FAULT_H

#include "tests/support/support.h"

#include <stdatomic.h>

/* This state is shared with the children that start after the first call of faults(). */
struct faults {
	atomic_int failing_fsyncs; /* This many fail with EIO. No fsync reaches the disk. */
	atomic_uint fsyncs;
	atomic_uint writes;
	/* If this is set, writes are short, and every second one is interrupted. */
	atomic_uint longest_write;
	atomic_bool pause_in_write; /* The next short write ends in child_pause(). */
	atomic_bool pause_at_link;  /* linkat() calls child_pause() first. */
};

struct faults *faults(void);

#endif
