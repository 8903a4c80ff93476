/* A stand-in for io_uring_submit(), which passes the requests on to the kernel. */
#include "tests/lib/kernel/rings.h"

#include <stdlib.h>

struct rings rings;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __real_io_uring_submit(struct io_uring *ring);
int __wrap_io_uring_submit(struct io_uring *ring);

int __wrap_io_uring_submit(struct io_uring *ring)
{
	struct io_uring_sq *queue = &ring->sq;

	if (rings.refuse_from && rings.requests >= rings.refuse_from)
		return -EAGAIN;
	for (unsigned i = queue->sqe_head; rings.before_request && i != queue->sqe_tail; i++)
		rings.before_request(&queue->sqes[i & *queue->kring_mask]);

	int taken = __real_io_uring_submit(ring);

	rings.requests += taken > 0 ? (unsigned)taken : 0;
	if (rings.after_submit)
		rings.after_submit();
	return taken;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void allow_rings(bool allowed)
{
	expect_ok(setenv("BUFPOOL_IO_URING", allowed ? "1" : "0", 1));
}

bool require_rings(void)
{
	struct io_uring ring;
	bool usable = io_uring_queue_init(1, &ring, 0) == 0;

	if (usable) {
		usable = ring.features & IORING_FEAT_NATIVE_WORKERS;
		io_uring_queue_exit(&ring);
	}
	if (!usable)
		report_skip("io_uring is refused or too old");
	allow_rings(true);
	return usable && direct_works();
}
