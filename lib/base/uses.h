/* An attachment's record in the segment, and the uses of files that it notes there. */
#ifndef LIB_BASE_USES_H
#define LIB_BASE_USES_H

#include "lib/base/handle.h"

/* Gets the attachment a record if it has none. Errors come without a message. */
int pool_register(bp_pool *pool);
/* Gets the attachment a record, or says why it cannot have one. */
int pool_need_record(bp_pool *pool);
/* Notes the attachment's handles under a record. The caller holds process_lock(). */
void uses_note_handles(bp_pool *pool, uint32_t process);

/* These count a handle in or out. The first and the last change the record's bit. */
void use_add(bp_pool *pool, uint32_t file, enum file_use use);
void use_drop(bp_pool *pool, uint32_t file, enum file_use use);

static inline uint32_t use_count(const bp_pool *pool, uint32_t file, enum file_use use)
{
	return atomic_load(&pool->uses[file][use]);
}

/*
 * Returns 1 if any handle but one of the caller's makes that use of the file, else 0 or an error.
 */
int use_by_others(bp_pool *pool, uint32_t file, enum file_use use);

#endif
