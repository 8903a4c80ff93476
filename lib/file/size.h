/*
 * Changing a file's length. The entry's size word is the truth, and the file is never shorter.
 *
 * Growth lengthens the file, then raises the word; growers do not exclude each other. A cut lowers
 * the word and sets SIZE_CUT by one store, which is its commit. Whoever holds the file's lock next
 * finishes it: drops the pages, waits out the growers, shortens the file, and clears the flag.
 */
#ifndef LIB_FILE_SIZE_H
#define LIB_FILE_SIZE_H

#include "lib/base/session.h"

/* A cut intervened. The caller releases its page, calls size_settle_cut(), and starts again. */
#define SIZE_RETRY 1

/* Finishes, or waits for, whatever the size word has pending. Takes the file's lock to do so. */
int size_settle(struct session *session, uint32_t file);
/* Finishes whatever the size word has pending. The caller holds the file's lock. */
int size_settle_locked(struct session *session, uint32_t file);
/* Calls size_settle() only if a cut is pending. */
int size_settle_cut(struct session *session, bp_file *file);
/*
 * Returns the size, after adopting what a dead thread's write-through may have added. It never
 * waits for long.
 */
uint64_t size_current(struct session *session, bp_file *file);
/*
 * Raises the size to `bytes`, the length of the file itself, and clears SIZE_ADOPT. The caller
 * holds the file's lock, and no cut is pending.
 */
void size_adopt(struct file_entry *entry, uint64_t bytes);

/*
 * Keeps any cut from finishing until size_end_growth(). Returns false if a cut is pending; the
 * caller must end the growth even then.
 */
bool size_begin_growth(struct thread *thread, bp_file *file);
void size_end_growth(struct thread *thread);
/*
 * Grows the file to `to`, reserving disk space from `from`. It begins and ends the growth itself.
 * Returns 0, SIZE_RETRY or an error.
 */
int size_grow(struct session *session, bp_file *file, uint64_t from, uint64_t to);

/* Grows the file to at least `bytes`, with no page held for it. Takes the file's lock. */
int size_extend(struct session *session, bp_file *file, uint64_t bytes);
/* Cuts the file back to `bytes`, unless its size is no longer `grown`. Takes the file's lock. */
int size_take_back(struct session *session, bp_file *file, uint64_t grown, uint64_t bytes);

#endif
