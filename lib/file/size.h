/*
 * A file's length. The entry's size word is the truth, and the file is never shorter.
 *
 * Growth lengthens the file, then raises the word; growers do not exclude each other. A cut lowers
 * the word and sets SIZE_CUT by one store, which is its commit. Whoever holds the file's lock next
 * finishes it: drops the pages, waits out the growers, shortens the file, and clears the flag.
 */
#ifndef LIB_FILE_SIZE_H
#define LIB_FILE_SIZE_H

#include "lib/base/session.h"

#define SIZE_RETRY 1 /* A cut came between. Let go of the page, settle, and start again. */

/* Finishes, or waits for, whatever the size word has pending. */
int size_settle(struct session *session, uint32_t file);
int size_settle_locked(struct session *session, uint32_t file);
/* Only a cut. */
int size_settle_cut(struct session *session, bp_file *file);
/* The size, after taking in what a dead write-through may have added. Never waits for long. */
uint64_t size_current(struct session *session, bp_file *file);
/* Under the file's lock, with no cut pending: raises the size to that of the file itself. */
void size_adopt(struct file_entry *entry, uint64_t bytes);

/* From here until the end, no cut can finish. False if one is pending; end it all the same. */
bool size_begin_growth(struct thread *thread, bp_file *file);
void size_end_growth(struct thread *thread);
/* Grows the file to `to`, reserving from `from`, and ends the growth. 0, SIZE_RETRY or an error. */
int size_grow(struct session *session, bp_file *file, uint64_t from, uint64_t to);

/* Grows the file to at least that size, with no page held for it. */
int size_extend(struct session *session, bp_file *file, uint64_t bytes);
/* Cuts it back to `bytes`, unless its size is no longer `grown`. */
int size_take_back(struct session *session, bp_file *file, uint64_t grown, uint64_t bytes);

#endif
