/* Moving runs of pages between buffers and their files. Errors come with their message. */
#ifndef LIB_STORE_IO_H
#define LIB_STORE_IO_H

#include "lib/base/session.h"
#include "lib/os/inode.h"

/*
 * Reads consecutive pages into their empty buffers. The caller is the buffers' writer, and makes
 * them valid after a success. If a page has a bad checksum, the good ones are valid already.
 */
int io_read(struct session *session, bp_file *file, const uint32_t *ids, uint32_t pages);
/* Writes consecutive pages that the caller holds against change, as far as they lie in the file. */
int io_write(struct session *session, const uint32_t *ids, uint32_t pages);
/*
 * Writes only `length` bytes of held pages, from offset `start` in the first. A file with
 * BP_CHECKSUM or BP_DIRECT gets the whole pages.
 */
int io_write_bytes(struct session *session, const uint32_t *ids, uint32_t pages, size_t start,
		   size_t length);

/* Returns whether the file has lost its last name other than through the pool. */
bool io_file_vanished(const struct file_entry *entry, const struct inode_state *state);

#endif
