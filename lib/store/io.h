/* Moving runs of pages between buffers and their files. Errors come with their message. */
#ifndef LIB_STORE_IO_H
#define LIB_STORE_IO_H

#include "lib/store/transfer.h"

/*
 * Reads pages into their empty buffers. The caller is the buffers' writer, and makes a single page
 * valid after a success. Of several, each one that was read and is good is valid already.
 */
int io_read(struct session *session, bp_file *file, const struct page_batch *batch);
/*
 * Writes pages that the caller holds against change, as far as they lie in the file. The caller has
 * called length_lock_for() on them. *failed gets a bit for each page that was not written.
 */
int io_write(struct session *session, const struct page_batch *batch, uint64_t *failed);
/*
 * Works as io_write() on one run, for a file that is to have `size` bytes, but writes only `length`
 * of them, from offset `start`. A file with BP_CHECKSUM or BP_DIRECT gets whole pages.
 */
int io_write_bytes(struct session *session, const struct page_batch *batch, size_t start,
		   size_t length, uint64_t size);

#endif
