/* Moving runs of pages between buffers and their files. Errors come with their message. */
#ifndef LIB_IO_H
#define LIB_IO_H

#include "lib/os/inode.h"
#include "lib/base/session.h"

/*
 * Fills the empty buffers of consecutive pages, whose writer is the caller, who after a success
 * makes them valid. Beside a page with a bad checksum, the good ones are valid already.
 */
int io_read(struct session *session, bp_file *file, const uint32_t *ids, uint32_t pages);
/* Writes consecutive pages that the caller reads or writes, as far as they lie in the file. */
int io_write(struct session *session, const uint32_t *ids, uint32_t pages);
/* The same, but where the file allows it only `length` bytes, from `start` in the first page. */
int io_write_bytes(struct session *session, const uint32_t *ids, uint32_t pages, size_t start,
		   size_t length);
/* Reserves the disk space for a range, and lengthens the file to its end. */
int io_reserve(struct session *session, bp_file *file, uint64_t from, uint64_t to);

/* Whether the file has lost its last name other than through the pool. */
bool io_file_vanished(const struct file_entry *entry, const struct inode_state *state);
/* Describes why the file could not be reached or written. */
void error_set_io(const struct segment *seg, int err, const char *what, uint32_t file);
#define fail_io(seg, err, what, file) (error_set_io(seg, err, what, file), (err))

#endif
