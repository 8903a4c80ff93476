/* A shim over the system calls of the suite that links it, and private namespaces. */
#ifndef TESTS_SUPPORT_FAULT_H
#define TESTS_SUPPORT_FAULT_H

#include "tests/support/support.h"

#include <stdatomic.h>

/* Shared with the children that are started after the first call of faults(). */
struct faults {
	atomic_int failing_fsyncs; /* So many fail with EIO. No fsync reaches the disk. */
	atomic_uint fsyncs;
	atomic_uint writes;
	atomic_uint longest_write;  /* If set: writes are short, and every other is interrupted. */
	atomic_bool pause_in_write; /* The next short write ends in child_pause(). */
	atomic_bool pause_at_link;  /* linkat() calls child_pause() first. */
};

struct faults *faults(void);

#endif
