/* Moving runs of pages between buffers and their files. Errors come with their message. */
#ifndef LIB_STORE_IO_H
#define LIB_STORE_IO_H

#include "lib/base/session.h"

/*
 * Reads consecutive pages into their empty buffers. The caller is the buffers' writer, and makes
 * them valid after a success. If a page has a bad checksum, the good ones are valid already.
 */
int io_read(struct session *session, bp_file *file, const uint32_t *ids, uint32_t pages);
/*
 * Writes consecutive pages that the caller holds against change, as far as they lie in the file.
 * The caller has called length_lock_for() on them.
 */
int io_write(struct session *session, const uint32_t *ids, uint32_t pages);
/*
 * Works as io_write() for a file that is to have `size` bytes, but writes only `length` of them,
 * from offset `start` in the first page. A file with BP_CHECKSUM or BP_DIRECT gets whole pages.
 */
int io_write_bytes(struct session *session, const uint32_t *ids, uint32_t pages, size_t start,
		   size_t length, uint64_t size);

#endif
