/* Adding records to a journal, each at once with the change in the pool that it tells of. */
#ifndef LIB_JOURNAL_APPEND_H
#define LIB_JOURNAL_APPEND_H

#include "lib/base/session.h"
#include "lib/journal/format.h"

/*
 * Takes append_lock, with room in the ring for `length` bytes. The caller then calls ring_stage(),
 * commits, and calls append_end(); or it calls append_cancel().
 */
int append_begin(struct session *session, uint32_t journal, size_t length);
void append_end(struct session *session, uint32_t journal);
void append_cancel(struct session *session, uint32_t journal);

/* Raises a file's size to at least `bytes`, with a record if the file is a member of a journal. */
int append_growth(struct session *session, uint32_t file, uint64_t bytes);
/* Takes a member from SIZE_CUTTING to SIZE_CUT. */
int append_cut(struct session *session, uint32_t file, uint64_t bytes);

/* The functions below need the journal's members_lock. */

/* Declares the file a member under `id`, with its present size and path. */
int append_member(struct session *session, uint32_t file, uint32_t id);
/*
 * Ends the file's membership. With `if_stored`, it returns 1 instead if the file has changed again.
 */
int append_drop(struct session *session, uint32_t file, bool if_stored);
/* Adds an op that goes with no change in the pool. */
int append_op(struct session *session, uint32_t journal, const struct op *op);

/* Returns how far the current epoch has filled its stream, counting what is still in the ring. */
uint64_t journal_fill(const struct segment *seg, uint32_t journal);
/* Whether the stream is so full that workers must make a checkpoint, or wait for one. */
bool journal_is_full(const struct segment *seg, uint32_t journal);

#endif
