/*
 * The length of a file itself, which may lag behind the size in its entry.
 *
 * A put raises only the size, so that a death leaves no length that nobody asked for. The file
 * follows when its last page is written, or by length_store(). Whoever changes the length holds the
 * entry's length_lock, so that no ftruncate() cuts off what another has just written.
 */
#ifndef LIB_STORE_LENGTH_H
#define LIB_STORE_LENGTH_H

#include "lib/base/session.h"

int length_lock(struct session *session, uint32_t file);
/* Takes that lock if writing the pages below `end_page` may lengthen the file, or meet a mend. */
int length_lock_for(struct session *session, uint32_t file, uint64_t end_page);
/* Releases the length lock, if this thread holds it. */
void length_unlock(struct session *session, uint32_t file);

/* Reserves disk space for the file to grow from `from` to `to`. The length stays as it is. */
int length_reserve(struct session *session, bp_file *file, uint64_t from, uint64_t to);
/* Gives back the space that may be reserved beyond the size. A failure only leaves it reserved. */
void length_release(struct session *session, uint32_t file);

/* Makes the file at least `bytes` long. */
int length_extend(struct session *session, uint32_t file, uint64_t bytes);
/* Makes the file exactly `bytes` long, for a cut. */
int length_cut(struct session *session, uint32_t file, uint64_t bytes);
/* Makes the file as long as its size says. */
int length_store(struct session *session, uint32_t file);
/* Sets both the size and the known length to the file's own. The caller holds the file's lock. */
int length_adopt(struct session *session, uint32_t file, int fd);

#endif
