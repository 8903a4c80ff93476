/*
 * Moving runs of pages between buffers and their files. The caller's holds on the pages are the
 * only locks needed.
 */
#include "lib/store/io.h"

#include "lib/base/checksum.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/store/compress.h"
#include "lib/store/target.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/table/tier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Consecutive pages of one file. */
struct run {
	uint32_t file;
	uint64_t page;
	uint64_t offset;
	uint64_t bytes; /* The bytes of the run that lie within the file. */
	uint32_t count;
	struct iovec parts[RUN_PAGES];
};

/* Describes the part of the held pages that lies below `size`. */
static void run_describe(const struct segment *seg, const uint32_t *ids, uint32_t count,
			 uint64_t size, struct run *run)
{
	uint64_t tag = PEEK(seg->buffers[ids[0]].tag);

	run->file = tag_file(tag);
	run->page = tag_page(tag);
	run->offset = run->page << seg->page_shift;
	run->bytes = least(size - least(size, run->offset), (uint64_t)count << seg->page_shift);
	run->count = (uint32_t)pages_in(seg, run->bytes);
	run->parts[0] = (struct iovec){0};
	for (uint32_t i = 0; i < run->count; i++)
		run->parts[i] = (struct iovec){buffer_data(seg, ids[i]), seg->geometry.page_size};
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

/* Joins the parts that lie together in memory, and returns how many are left. */
static uint32_t join_parts(struct run *run)
{
	struct iovec *last = run->parts;

	for (uint32_t i = 1; i < run->count; i++) {
		if ((char *)last->iov_base + last->iov_len == run->parts[i].iov_base)
			last->iov_len += run->parts[i].iov_len;
		else
			*++last = run->parts[i];
	}
	return (uint32_t)(last - run->parts) + 1;
}

/* Reads or writes the whole run, resuming after short transfers. It overwrites run->parts. */
static int transfer(struct thread *thread, int fd, struct run *run, bool writing)
{
	struct iovec *part = run->parts;
	uint32_t left = join_parts(run);

	for (uint64_t done = 0; done < run->bytes;) {
		uint64_t start = monotonic_ns();
		ssize_t moved = transfer_once(fd, part, left, (off_t)(run->offset + done), writing);

		if (moved < 0 && errno == EINTR)
			continue;
		if (moved < 0)
			return last_error();
		count(thread, writing ? COUNT_write_calls : COUNT_read_calls, 1);
		count(thread, writing ? COUNT_write_time_us : COUNT_read_time_us,
		      monotonic_ns() - start);
		if (moved == 0)
			return writing ? -EIO : -ESTALE;
		done += (uint64_t)moved;
		for (; left > 1 && (size_t)moved >= part->iov_len; part++, left--)
			moved -= (ssize_t)part->iov_len;
		part->iov_base = (char *)part->iov_base + moved;
		part->iov_len -= (size_t)moved;
	}
	return 0;
}

static int read_run(struct session *session, bp_file *file, const uint32_t *ids, uint32_t pages)
{
	NO_CANCEL();
	struct segment *seg = session->thread.seg;
	size_t page_size = seg->geometry.page_size;
	struct run run;
	int err = 0;

	run_describe(seg, ids, pages,
		     least(file_size(file->entry), atomic_load(&file->entry->disk_size)), &run);
	if (run.bytes) {
		err = fd_cache_number(file->pool, file->direct ? file->direct : file->plain);
		if (err >= 0)
			err = transfer(&session->thread, err, &run, false);
		if (err < 0)
			return fail_io(seg, err, "cannot read", file->id);
		count(&session->thread, COUNT_reads, run.count);
	}
	for (uint32_t i = 0; i < pages; i++) {
		char *data = buffer_data(seg, ids[i]);
		uint64_t start = i * page_size;
		uint64_t filled = run.bytes <= start ? 0 : run.bytes - start;

		if (filled < page_size)
			memset(data + filled, 0, page_size - filled);
		if (!(atomic_load(&file->entry->flags) & BP_CHECKSUM))
			continue;
		if (checksum_is_valid(data, page_size, run.page + i))
			page_set_valid(&seg->buffers[ids[i]], true);
		else
			err = fail(-EBADMSG,
				   "page %" PRIu64 " of %s has a bad checksum; restore it, or "
				   "replace it with BP_OVERWRITE",
				   run.page + i, path_of(seg, file->id).text);
	}
	return err;
}

int io_read(struct session *session, bp_file *file, const uint32_t *ids, uint32_t pages)
{
	uint32_t done = tier_is_on(session->thread.seg) ? compress_read_in(session, ids, pages) : 0;

	return done < pages ? read_run(session, file, ids + done, pages - done) : 0;
}

/* Others may be reading the buffers, so the checksums go into copies. */
static int add_checksums(struct session *session, struct run *run)
{
	size_t page_size = session->thread.seg->geometry.page_size;

	if (!session->checksum_copies)
		session->checksum_copies = aligned_alloc(MIN_PAGE_SIZE, RUN_PAGES * page_size);
	if (!session->checksum_copies)
		return -ENOMEM;
	for (uint32_t i = 0; i < run->count; i++) {
		char *copy = session->checksum_copies + i * page_size;

		memcpy(copy, run->parts[i].iov_base, page_size);
		checksum_trailer(copy, page_size, run->page + i, copy + page_size - CHECKSUM_BYTES);
		run->parts[i].iov_base = copy;
	}
	return 0;
}

static int write_run(struct session *session, struct run *run, bool direct)
{
	NO_CANCEL();
	struct target target = {.file = run->file, .data = true};
	uint64_t end = run->offset + run->bytes;
	int err = target_begin(session, &target, direct, end);

	if (err < 0)
		return err;
	err = transfer(&session->thread, target.fd, run, true);
	/* Readers rely on this even if target_end() cannot examine the file. */
	if (err == 0)
		atomic_raise(&session->thread.seg->files[run->file].disk_size, end);
	target_end(session, &target);
	return err;
}

/* Narrows the run to at most `length` bytes, from offset `start` in its first page. */
static void run_narrow(struct run *run, size_t page_size, size_t start, size_t length)
{
	if (run->bytes > start + length)
		run->bytes = start + length;
	if (run->bytes % page_size)
		run->parts[run->count - 1].iov_len = run->bytes % page_size;
	run->parts[0].iov_base = (char *)run->parts[0].iov_base + start;
	run->parts[0].iov_len -= start;
	run->offset += start;
	run->bytes -= start;
}

int io_write_bytes(struct session *session, const uint32_t *ids, uint32_t pages, size_t start,
		   size_t length, uint64_t size)
{
	struct segment *seg = session->thread.seg;
	size_t page_size = seg->geometry.page_size;
	struct run run;

	run_describe(seg, ids, pages, size, &run);
	if (run.bytes <= start)
		return 0;

	uint32_t flags = atomic_load(&seg->files[run.file].flags);
	int err = flags & BP_CHECKSUM ? add_checksums(session, &run) : 0;

	if (flags & (BP_CHECKSUM | BP_DIRECT))
		run_narrow(&run, page_size, 0, run.bytes);
	else
		run_narrow(&run, page_size, start, length);
	if (err == 0)
		err = write_run(session, &run, flags & BP_DIRECT && run.bytes % page_size == 0);
	if (err < 0)
		return fail_io(seg, err, "cannot write", run.file);
	count(&session->thread, COUNT_writes, run.count);
	return 0;
}

int io_write(struct session *session, const uint32_t *ids, uint32_t pages)
{
	const struct segment *seg = session->thread.seg;

	/* The caller's holds keep a cut from finishing below the size that is read here. */
	return io_write_bytes(session, ids, pages, 0, (size_t)pages << seg->page_shift,
			      file_size(&seg->files[tag_file(PEEK(seg->buffers[ids[0]].tag))]));
}
