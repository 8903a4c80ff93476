/* Making a file shorter, either whole or not at all. */
#ifndef LIB_FILE_CUT_H
#define LIB_FILE_CUT_H

#include "lib/base/session.h"

/* Cuts the file to `bytes`, below its size. After an error nothing has changed. */
int cut_file(struct session *session, bp_file *file, uint64_t bytes);
/* Finishes a cut that an earlier holder of the file's lock left in SIZE_CUTTING or SIZE_CUT. */
int cut_finish(struct session *session, uint32_t file);
/*
 * Whether a cut that is under way lets the caller keep the page that it has just locked. If not, it
 * lets go and calls size_await(). `new_hold` is that page's, or SLOT_HOLDS if it was held before.
 */
bool cut_admits_slowly(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold);

/* As cut_admits_slowly(), with the usual case inline. */
static inline bool cut_admits(struct session *session, bp_file *file, uint64_t number,
			      uint32_t new_hold)
{
	/*
	 * We lock the page, then load the state. A cut stores the state, then looks at the pages.
	 * One of the two sees the other.
	 */
	return likely(!(atomic_load(&file->entry->size_word) & SIZE_ANY_CUT)) ||
	       cut_admits_slowly(session, file, number, new_hold);
}

/* As cut_admits(), for a page that may lie past the end, where a cut would not look otherwise. */
bool cut_admits_growth(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold);

#endif
