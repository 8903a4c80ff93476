/* The length of a file itself, which may lag behind the size in its entry. */
#include "lib/store/length.h"

#include "lib/base/describe.h"
#include "lib/os/bytes.h"
#include "lib/os/rights.h"
#include "lib/store/target.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#define LARGE_GROWTH (UINT64_C(4) << 20)
#define SMALLEST_BLOCK 1024

enum length_change {
	LENGTH_AT_LEAST,
	LENGTH_EXACTLY,
	LENGTH_OF_SIZE,
	LENGTH_RELEASE, /* As LENGTH_OF_SIZE, and the blocks past the end are freed. */
};

int length_lock(struct session *session, uint32_t file)
{
	/* Its holder waits for no page, so even a caller without patience waits a little. */
	int err = spin_acquire(&session->thread, &session->thread.seg->files[file].length_lock);

	return err < 0 ? fail_wait(session, err, "the length of ", file) : 0;
}

int length_lock_for(struct session *session, uint32_t file, uint64_t end_page)
{
	const struct segment *seg = session->thread.seg;

	return end_page << seg->page_shift > atomic_load(&seg->files[file].disk_size) ||
			       file_needs_mend(&seg->files[file])
		       ? length_lock(session, file)
		       : 0;
}

void length_unlock(struct session *session, uint32_t file)
{
	struct lock *lock = &session->thread.seg->files[file].length_lock;

	if (lock_is_held_by(&session->thread, lock))
		lock_release(&session->thread, lock);
}

/* The caller holds the length lock. */
static int change_locked(struct session *session, uint32_t file, enum length_change how,
			 uint64_t bytes)
{
	NO_CANCEL();
	struct file_entry *entry = &session->thread.seg->files[file];
	struct target target = {.file = file};
	uint64_t word = atomic_load(&entry->size_word);

	if (how >= LENGTH_OF_SIZE) {
		/* A plain file may be cut already. A durable one is cut only after its size. */
		if (word & SIZE_FINAL_CUT && !atomic_load(&entry->journal))
			return 0;
		bytes = word >> SIZE_SHIFT;
	}
	int err = target_begin(session, &target, false, bytes);

	if (err < 0)
		return err;
	if (target.length < bytes || (how == LENGTH_EXACTLY && target.length > bytes)) {
		err = bytes_truncate(target.fd, bytes);
		if (err == 0) {
			/* Whoever sees the new length must also see that it needs an fsync. */
			file_changed(entry, false);
			atomic_store(&entry->disk_size, target.length = bytes);
		}
	}
	/* Only a truncation that does not lengthen the file frees the blocks past its end. */
	if (err == 0 && how == LENGTH_RELEASE)
		err = bytes_truncate(target.fd, target.length);
	target_end(session, &target);
	return err;
}

static int change_length(struct session *session, uint32_t file, enum length_change how,
			 uint64_t bytes)
{
	int err = length_lock(session, file);

	if (err < 0)
		return err;
	err = change_locked(session, file, how, bytes);
	length_unlock(session, file);
	if (err < 0)
		event_io_error(&session->thread, TIMING_WRITE, file, NO_PAGE, -err);
	return err < 0 ? fail_io(session->thread.seg, err,
				 how == LENGTH_AT_LEAST ? "cannot grow"
							: "cannot set the length of",
				 file)
		       : 0;
}

int length_extend(struct session *session, uint32_t file, uint64_t bytes)
{
	return change_length(session, file, LENGTH_AT_LEAST, bytes);
}

int length_cut(struct session *session, uint32_t file, uint64_t bytes)
{
	return change_length(session, file, LENGTH_EXACTLY, bytes);
}

int length_store(struct session *session, uint32_t file)
{
	const struct file_entry *entry = &session->thread.seg->files[file];

	if (atomic_load(&entry->disk_size) >= file_size(entry) || !file_in_use(entry) ||
	    atomic_load(&entry->name) == NAME_DELETED)
		return 0;
	return change_length(session, file, LENGTH_OF_SIZE, 0);
}

void length_release(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];

	/* Outsiders may be lengthening a write-through file, and know nothing of our lock. */
	if (!atomic_load(&entry->overreserved) || atomic_load(&entry->flags) & BP_WRITE_THROUGH ||
	    length_lock(session, file) < 0)
		return;
	if (change_locked(session, file, LENGTH_RELEASE, 0) == 0)
		atomic_store(&entry->overreserved, 0);
	length_unlock(session, file);
}

int length_adopt(struct session *session, uint32_t file, int fd)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	int err = length_lock(session, file);

	if (err < 0)
		return err;
	err = inode_stat_size(fd, &state);
	if (err == 0 && state.size > MAX_FILE_PAGES << seg->page_shift)
		err = -EFBIG;
	if (err == 0) {
		atomic_store(&entry->disk_size, state.size);
		atomic_store(&entry->size_word, state.size << SIZE_SHIFT | file_size_state(entry));
	}
	length_unlock(session, file);
	return err < 0 ? fail_io(seg, err, "cannot examine", file) : 0;
}

static int allocate(int fd, uint64_t from, uint64_t to)
{
	struct statvfs fs;

	/* A failed fallocate() keeps what it got for a while, here the whole disk. */
	if (to - from >= LARGE_GROWTH && fstatvfs(fd, &fs) == 0 && fs.f_blocks &&
	    to - from > (uint64_t)fs.f_bavail * fs.f_frsize)
		return -ENOSPC;
	while (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)from, (off_t)(to - from)) < 0) {
		/* Such a file system reports a full disk when the page is written. */
		if (errno == EOPNOTSUPP || errno == ENOSYS)
			return 0;
		if (errno != EINTR)
			return last_error();
	}
	return 0;
}

int length_reserve(struct session *session, bp_file *file, uint64_t from, uint64_t to)
{
	NO_CANCEL();
	struct target target = {.file = file->id};
	uint64_t size = file_size(file->entry);
	int err = to > file_size_limit() ? -EFBIG : 0;

	/* An append may have overtaken the caller. The file's last block has its space. */
	if (err == 0 &&
	    (to <= from || (size && (to - 1) / SMALLEST_BLOCK == (size - 1) / SMALLEST_BLOCK)))
		return 0;
	if (err == 0 && (err = target_begin(session, &target, false, 0)) == 0) {
		err = allocate(target.fd, from, to);
		target_end(session, &target);
		if (err < 0) {
			atomic_store(&file->entry->overreserved, 1);
			length_release(session, file->id);
		}
	}
	if (err < 0)
		event_io_error(&session->thread, TIMING_WRITE, file->id, NO_PAGE, -err);
	return err < 0 ? fail_io(session->thread.seg, err, "cannot grow", file->id) : 0;
}
