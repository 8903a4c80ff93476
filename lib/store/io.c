/*
 * Moving runs of pages between buffers and their files. The caller's holds on the pages are the
 * only locks needed.
 */
#include "lib/store/io.h"

#include "lib/base/checksum.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/kernel_cache.h"
#include "lib/store/compress.h"
#include "lib/store/fsync.h"
#include "lib/store/lost_write.h"
#include "lib/store/target.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/table/tier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Completes the pages of a run that was read, and makes the good ones valid. */
static int accept_run(const struct transfer *transfer, const struct run *run, bool make_valid)
{
	struct segment *seg = transfer->session->thread.seg;
	size_t page_size = seg->geometry.page_size;
	bool checksummed = atomic_load(&seg->files[transfer->file].flags) & BP_CHECKSUM;
	int err = 0;

	count(&transfer->session->thread, COUNT_reads, run->count);
	for (uint32_t i = 0; i < run->pages; i++) {
		uint32_t id = transfer->ids[run->first + i];
		char *data = buffer_data(seg, id);
		uint64_t filled = run->bytes - least(run->bytes, i * page_size);

		if (filled < page_size)
			memset(data + filled, 0, page_size - filled);
		if (checksummed && !checksum_is_valid(data, page_size, run->page + i)) {
			event_io_error(&transfer->session->thread, TIMING_READ, transfer->file,
				       run->page + i, EBADMSG);
			err = fail(-EBADMSG,
				   "page %" PRIu64 " of %s has a bad checksum; restore it, or "
				   "replace it with BP_OVERWRITE",
				   run->page + i, path_of(seg, transfer->file).text);
		} else if (make_valid) {
			page_set_valid(&seg->buffers[id], true);
		}
	}
	return err;
}

static bool fd_has_runs(const struct transfer *transfer, struct cached_fd *cached_fd, int fd)
{
	for (const struct run *run = transfer->runs; run < transfer->runs + transfer->run_count;
	     run++)
		if (run->bytes && !kernel_cache_has(cached_fd, fd, run->offset, run->bytes))
			return false;
	return true;
}

/*
 * On an overlay, a read-only fd that is older than the copy-up maps the lower file. So we look
 * through one that is opened after the writes, and that a harmless flag sets apart in the fd cache.
 */
static bool kernel_has_runs(const struct transfer *transfer, struct cached_fd *cached_fd, int fd)
{
	if (!fd_may_predate_copy_up(cached_fd))
		return fd_has_runs(transfer, cached_fd, fd);
	if (fd_cache_get(cached_fd->pool, cached_fd->file, O_RDONLY | O_NONBLOCK, &cached_fd) < 0)
		return false;
	fd = fd_cache_number(cached_fd->pool, cached_fd);

	bool has = fd >= 0 && fd_has_runs(transfer, cached_fd, fd);

	fd_cache_put(cached_fd);
	return has;
}

/*
 * Syncs before a read that goes to the disk, if the fd could not tell that the disk has missed a
 * write. That makes the fd a witness, so it happens once, except on an overlay.
 */
static int sync_if_in_doubt(const struct transfer *transfer, struct cached_fd *cached_fd, int fd)
{
	struct session *session = transfer->session;
	const struct file_entry *entry = &session->thread.seg->files[transfer->file];
	uint64_t last_write = atomic_load(&entry->last_cached_write);

	if (last_write <= atomic_load(&entry->checked) ||
	    last_write <= PEEK(cached_fd->heard_until) || fsync_fd_hears_all(session, cached_fd) ||
	    atomic_load(&entry->name) == NAME_DELETED)
		return 0;
	/* Once there is a suspicion, the kernel's cache is not believed either. */
	bool cached = !atomic_load(&entry->suspected_error) && !(cached_fd->access & O_DIRECT) &&
		      kernel_has_runs(transfer, cached_fd, fd);
	int result = cached ? 0 : fsync_check_writes(session, cached_fd, fd);

	return result <= 0 ? result
			   : lost_write_fail_suspected(session->thread.seg, transfer->file, result);
}

int io_read(struct session *session, bp_file *file, const struct page_batch *batch)
{
	NO_CANCEL();
	struct segment *seg = session->thread.seg;
	uint32_t errors_cleared = atomic_load(&file->entry->errors_cleared);
	uint64_t size = least(file_size(file->entry), atomic_load(&file->entry->disk_size));
	struct transfer transfer;
	bool needs_file = false;
	int result = 0;

	transfer_begin(&transfer, session, batch, false);
	for (uint32_t first = 0, length; first < batch->count; first += length) {
		length = transfer_run_length(seg, batch, first);

		uint32_t done =
			tier_is_on(seg) ? compress_read_in(session, batch->ids + first, length) : 0;

		if (done < length)
			needs_file |= transfer_add_run(&transfer, first + done, length - done, size)
					      ->bytes > 0;
	}
	if (needs_file) {
		struct cached_fd *cached_fd = file->direct ? file->direct : file->plain;
		int fd = fd_cache_number(file->pool, cached_fd);

		if (fd < 0)
			return fail_io(seg, fd, "cannot read", file->id);
		if ((result = sync_if_in_doubt(&transfer, cached_fd, fd)) < 0)
			return result;
		transfer_run(&transfer, fd, file->direct);
		if (lost_write_ask_is_due(file->entry, cached_fd)) {
			fsync_prepare(session, cached_fd);
			if ((result = lost_write_ask(session, cached_fd, fd)) < 0)
				return result;
		}
	}
	/* Even the zeros beyond the file's length may stand for bytes that were put. */
	if (transfer.run_count && transfer.runs[0].offset < file_size(file->entry) &&
	    (result = lost_write_check_read(seg, file->id, errors_cleared)) < 0)
		return result;
	/* A bad checksum is for the get of that page to tell, so it must not hide another error. */
	for (uint32_t i = 0; i < transfer.run_count; i++)
		if (transfer.runs[i].err == 0 &&
		    accept_run(&transfer, &transfer.runs[i], batch->count > 1) < 0)
			result = -EBADMSG;
	for (uint32_t i = 0; i < transfer.run_count; i++)
		if (transfer.runs[i].err < 0)
			return fail_io(seg, transfer.runs[i].err, "cannot read", file->id);
	return result;
}

/* Others may be reading the buffers, so the checksums go into copies. */
static int add_checksums(struct session *session, const struct run *run)
{
	size_t page_size = session->thread.seg->geometry.page_size;

	if (!session->checksum_copies)
		session->checksum_copies = aligned_alloc(MIN_PAGE_SIZE, BATCH_PAGES * page_size);
	if (!session->checksum_copies)
		return -ENOMEM;
	for (uint32_t i = 0; i < run->count; i++) {
		char *copy = session->checksum_copies + (run->first + i) * page_size;

		memcpy(copy, run->parts[i].iov_base, page_size);
		checksum_trailer(copy, page_size, run->page + i, copy + page_size - CHECKSUM_BYTES);
		run->parts[i].iov_base = copy;
	}
	return 0;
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

/* Writes the runs, none of which is empty. Returns the first error, without a message. */
static int write_runs(struct transfer *transfer, bool direct, uint64_t *failed)
{
	NO_CANCEL();
	struct session *session = transfer->session;
	struct target target = {.file = transfer->file, .data = true};
	const struct run *last = &transfer->runs[transfer->run_count - 1];
	struct run *end;
	int err;

	/* Runs past the limit on a file's size fail alone. */
	do {
		end = &transfer->runs[transfer->run_count - 1];
		err = end->err = target_begin(session, &target, direct, end->offset + end->bytes);
		if (err < 0)
			event_io_error(&session->thread, TIMING_WRITE, transfer->file, end->page,
				       -err);
	} while (err == -EFBIG && --transfer->run_count);

	struct file_entry *entry = &session->thread.seg->files[transfer->file];
	/*
	 * A member's write without the length lock cannot have lengthened the file, and a mend may
	 * have cut the file since, so such a write must not raise disk_size.
	 */
	bool may_have_grown = lock_is_held_by(&session->thread, &entry->length_lock) ||
			      !atomic_load(&entry->journal);
	bool begun = err == 0;

	if (begun)
		transfer_run(transfer, target.fd, target.cached_fd->access & O_DIRECT);
	for (const struct run *run = transfer->runs; run <= last; run++) {
		if (!begun || run->err < 0) {
			*failed |= (UINT64_MAX >> (64 - run->pages)) << run->first;
			err = err < 0 ? err : run->err;
			continue;
		}
		/* Readers rely on this even if target_end() cannot examine the file. */
		if (may_have_grown)
			atomic_raise(&entry->disk_size, run->offset + run->bytes);
		count(&session->thread, COUNT_writes, run->count);
	}
	if (begun)
		target_end(session, &target);
	return err;
}

/* Writes `length` bytes from `start` in the first page, as far as they lie below `size`. */
static int write_batch(struct session *session, const struct page_batch *batch, size_t start,
		       size_t length, uint64_t size, uint64_t *failed)
{
	struct segment *seg = session->thread.seg;
	size_t page_size = seg->geometry.page_size;
	struct transfer transfer;
	int err = 0;

	transfer_begin(&transfer, session, batch, true);

	uint32_t flags = atomic_load(&seg->files[transfer.file].flags);
	bool whole_pages = flags & (BP_CHECKSUM | BP_DIRECT);

	for (uint32_t first = 0, pages; first < batch->count && err == 0; first += pages) {
		pages = transfer_run_length(seg, batch, first);

		struct run *run = transfer_add_run(&transfer, first, pages, size);

		if (run->bytes <= start) {
			transfer.run_count--;
			break;
		}
		err = flags & BP_CHECKSUM ? add_checksums(session, run) : 0;
		run_narrow(run, page_size, whole_pages ? 0 : start,
			   whole_pages ? run->bytes : length);
	}
	*failed = err < 0 ? UINT64_MAX : 0;
	if (err < 0 || !transfer.run_count)
		return err;
	/* Direct I/O cannot write the part of a page in which the file ends. */
	struct run last = transfer.runs[transfer.run_count - 1];
	bool ragged = flags & BP_DIRECT && last.bytes % page_size;

	transfer.run_count -= ragged;
	if (transfer.run_count)
		err = write_runs(&transfer, flags & BP_DIRECT, failed);
	if (!ragged)
		return err;
	transfer.runs[0] = last;
	transfer.run_count = 1;

	int last_err = write_runs(&transfer, false, failed);

	return err < 0 ? err : last_err;
}

static int explain(struct session *session, const struct page_batch *batch, int err)
{
	const struct segment *seg = session->thread.seg;

	return err < 0 ? fail_io(seg, err, "cannot write",
				 tag_file(PEEK(seg->buffers[batch->ids[0]].tag)))
		       : 0;
}

int io_write_bytes(struct session *session, const struct page_batch *batch, size_t start,
		   size_t length, uint64_t size)
{
	uint64_t failed;

	return explain(session, batch, write_batch(session, batch, start, length, size, &failed));
}

int io_write(struct session *session, const struct page_batch *batch, uint64_t *failed)
{
	const struct segment *seg = session->thread.seg;
	/* The caller's holds keep a cut from finishing below the size that is read here. */
	uint64_t size = file_size(&seg->files[tag_file(PEEK(seg->buffers[batch->ids[0]].tag))]);

	return explain(
		session, batch,
		write_batch(session, batch, 0, (size_t)RUN_PAGES << seg->page_shift, size, failed));
}
