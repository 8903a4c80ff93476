/* Watches what the library submits to io_uring. A suite links with --wrap=io_uring_submit. */
#ifndef TESTS_LIB_KERNEL_RINGS_H
#define TESTS_LIB_KERNEL_RINGS_H

#include "tests/support/support.h"

#include <liburing.h>

struct rings {
	unsigned requests; /* How many the kernel has taken from this process. */
	/* If not 0, a submission fails with EAGAIN once the kernel has taken this many. */
	unsigned refuse_from;
	void (*before_request)(struct io_uring_sqe *request);
	void (*after_submit)(void);
};

extern struct rings rings;

/* Sets BUFPOOL_IO_URING, whatever the suite was started with. */
void allow_rings(bool allowed);
/* Allows rings. Reports a skip and returns false without io_uring or direct I/O. */
bool require_rings(void);

#endif
