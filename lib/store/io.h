/* Moving runs of pages between buffers and their files. Errors come with their message. */
#ifndef LIB_STORE_IO_H
#define LIB_STORE_IO_H

#include "lib/base/session.h"
#include "lib/os/inode.h"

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

/* Whether the file has lost its last name other than through the pool. */
bool io_file_vanished(const struct file_entry *entry, const struct inode_state *state);

#endif
