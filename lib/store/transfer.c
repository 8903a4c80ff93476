/*
 * Reading or writing runs of held pages, all at once where that is possible.
 *
 * This takes no lock: the caller's holds on the pages guard their bytes. After a death a run may be
 * partly moved, and repair ends the holds once no request is in flight (see uring.c).
 */
#include "lib/store/transfer.h"

#include "lib/base/uring.h"
#include "shm/lock/events.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

void transfer_begin(struct transfer *transfer, struct session *session,
		    const struct page_batch *batch, bool writing)
{
	transfer->session = session;
	transfer->file = tag_file(PEEK(session->thread.seg->buffers[batch->ids[0]].tag));
	transfer->writing = writing;
	transfer->ids = batch->ids;
	transfer->holds = batch->holds;
	transfer->run_count = 0;
}

uint32_t transfer_run_length(const struct segment *seg, const struct page_batch *batch,
			     uint32_t first)
{
	uint64_t tag = PEEK(seg->buffers[batch->ids[first]].tag);
	uint32_t length = 1;

	while (first + length < batch->count && length < RUN_PAGES &&
	       PEEK(seg->buffers[batch->ids[first + length]].tag) == tag + length)
		length++;
	return length;
}

struct run *transfer_add_run(struct transfer *transfer, uint32_t first, uint32_t pages,
			     uint64_t size)
{
	const struct segment *seg = transfer->session->thread.seg;
	struct run *run = &transfer->runs[transfer->run_count++];
	uint64_t page = tag_page(PEEK(seg->buffers[transfer->ids[first]].tag));

	*run = (struct run){.first = first,
			    .pages = pages,
			    .page = page,
			    .offset = page << seg->page_shift,
			    .parts = &transfer->parts[first]};
	run->bytes = least(size - least(size, run->offset), (uint64_t)pages << seg->page_shift);
	run->part_count = run->count = (uint32_t)pages_in(seg, run->bytes);
	for (uint32_t i = 0; i < run->count; i++)
		run->parts[i] = (struct iovec){buffer_data(seg, transfer->ids[first + i]),
					       seg->geometry.page_size};
	return run;
}

static ssize_t transfer_once(int fd, const struct iovec *parts, uint32_t count, off_t offset,
			     bool writing)
{
	if (count == 1)
		return writing ? pwrite(fd, parts->iov_base, parts->iov_len, offset)
			       : pread(fd, parts->iov_base, parts->iov_len, offset);
	return writing ? pwritev(fd, parts, (int)count, offset)
		       : preadv(fd, parts, (int)count, offset);
}

/* Joins the parts that lie together in memory. */
static void join_parts(struct run *run)
{
	struct iovec *last = run->parts;

	for (uint32_t i = 1; i < run->part_count; i++) {
		if ((char *)last->iov_base + last->iov_len == run->parts[i].iov_base)
			last->iov_len += run->parts[i].iov_len;
		else
			*++last = run->parts[i];
	}
	run->part_count = (uint32_t)(last - run->parts) + 1;
}

static void advance(struct run *run, size_t moved)
{
	run->done += moved;
	for (; run->part_count > 1 && moved >= run->parts->iov_len; run->parts++, run->part_count--)
		moved -= run->parts->iov_len;
	run->parts->iov_base = (char *)run->parts->iov_base + moved;
	run->parts->iov_len -= moved;
}

static enum timing timing_of(const struct transfer *transfer)
{
	return transfer->writing ? TIMING_WRITE : TIMING_READ;
}

static void count_calls(const struct transfer *transfer, uint64_t page, uint32_t calls,
			uint64_t start_ns)
{
	struct thread *thread = &transfer->session->thread;
	uint64_t duration_ns = monotonic_ns() - start_ns;

	count(thread, transfer->writing ? COUNT_write_calls : COUNT_read_calls, calls);
	count(thread, transfer->writing ? COUNT_write_time_us : COUNT_read_time_us, duration_ns);
	event_io(thread, timing_of(transfer), transfer->file, page, duration_ns);
}

/* Moves what is left of the run, resuming after short transfers. */
static int finish_run(const struct transfer *transfer, int fd, struct run *run)
{
	while (run->done < run->bytes) {
		uint64_t start = monotonic_ns();
		ssize_t moved = transfer_once(fd, run->parts, run->part_count,
					      (off_t)(run->offset + run->done), transfer->writing);

		if (moved < 0 && errno == EINTR)
			continue;
		if (moved < 0)
			return last_error();
		count_calls(transfer, run->page, 1, start);
		if (moved == 0)
			return transfer->writing ? -EIO : -ESTALE;
		advance(run, (size_t)moved);
	}
	return 0;
}

/* Starts all runs at once. What fails or comes up short is left to finish_run(), which says why. */
static void run_together(struct transfer *transfer, struct uring *ring, int fd)
{
	struct request requests[BATCH_PAGES];
	struct run *runs[BATCH_PAGES];
	uint64_t holds[SLOT_HOLDS / 64] = {0};
	uint64_t start = monotonic_ns();
	uint32_t count = 0;

	for (struct run *run = transfer->runs; run < transfer->runs + transfer->run_count; run++) {
		if (!run->bytes)
			continue;
		runs[count] = run;
		requests[count++] = (struct request){run->parts, run->part_count, run->offset, 0};
		for (uint32_t i = run->first; i < run->first + run->pages; i++)
			holds[transfer->holds[i] / 64] |= UINT64_C(1) << transfer->holds[i] % 64;
	}
	uring_run(ring, &transfer->session->thread, fd, transfer->writing, requests, count, holds);
	count_calls(transfer, transfer->runs->page, count, start);
	for (uint32_t i = 0; i < count; i++)
		if (requests[i].result > 0)
			advance(runs[i], (size_t)requests[i].result);
}

struct uring *transfer_ring(struct session *session)
{
	return uring_get(session->thread.seg, &session->uring, &session->uring_refused);
}

void transfer_run(struct transfer *transfer, int fd, bool direct)
{
	struct run *end = transfer->runs + transfer->run_count;
	bool many = transfer->run_count > 1;
	struct uring *ring = many && direct ? transfer_ring(transfer->session) : NULL;

	for (struct run *run = transfer->runs; run < end; run++) {
		if (run->part_count > 1)
			join_parts(run);
		/*
		 * The kernel's cache starts these reads all at once, and finishes them by itself.
		 */
		if (many && !direct && !transfer->writing && run->bytes)
			(void)posix_fadvise(fd, (off_t)run->offset, (off_t)run->bytes,
					    POSIX_FADV_WILLNEED);
	}
	if (ring)
		run_together(transfer, ring, fd);
	for (struct run *run = transfer->runs; run < end; run++) {
		run->err = finish_run(transfer, fd, run);
		/* A short read may only have met a cut. */
		if (run->err < 0 && run->err != -ESTALE)
			event_io_error(&transfer->session->thread, timing_of(transfer),
				       transfer->file, run->page, -run->err);
	}
}
