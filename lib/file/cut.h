/*
 * Making a file shorter, either whole or not at all.
 *
 * A cut goes through the states of enum size_state, under the file's lock. It first keeps callers
 * from the pages that are to go and waits for their holders. Only then does it shorten the file,
 * and only after that has succeeded does it lower the size and drop the pages.
 */
#ifndef LIB_FILE_CUT_H
#define LIB_FILE_CUT_H

#include "lib/base/session.h"

/* Cuts the file to `bytes`, below its size. After an error nothing has changed. */
int cut_file(struct session *session, bp_file *file, uint64_t bytes);
/* Finishes a cut that an earlier holder of the file's lock left in SIZE_CUTTING or SIZE_CUT. */
int cut_finish(struct session *session, uint32_t file);
/*
 * Whether a cut that is under way lets the caller keep the page that it has just locked. If not, it
 * lets go and calls size_settle(). `new_hold` is that page's, or SLOT_HOLDS if it was held before.
 */
bool cut_admits_slowly(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold);

/* As cut_admits_slowly(), with the usual case inline. */
static inline bool cut_admits(struct session *session, bp_file *file, uint64_t number,
			      uint32_t new_hold)
{
	/* The page's lock comes before this load, and a cut's store before its look at the pages.
	 */
	return likely(!(atomic_load(&file->entry->size_word) & SIZE_ANY_CUT)) ||
	       cut_admits_slowly(session, file, number, new_hold);
}

/* As cut_admits(), for a page that may lie past the end, where a cut would not look otherwise. */
bool cut_admits_growth(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold);

#endif
