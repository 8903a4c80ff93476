/*
 * Which processes have each file open.
 *
 * Only a process itself, or its repair, changes its bits. A dead process's bits count for nothing.
 */
#ifndef SHM_LOCK_FILE_USERS_H
#define SHM_LOCK_FILE_USERS_H

#include "shm/base/parts.h"
#include "shm/base/segment.h"

static inline _Atomic uint64_t *file_users(const struct segment *seg, uint32_t file,
					   enum file_use use)
{
	return &seg->file_users[((size_t)file * USE_KINDS + use) *
				process_set_words(&seg->geometry)];
}

void file_use_set(struct segment *seg, uint32_t file, enum file_use use, uint32_t process, bool on);
/* Returns 1 if a live process makes that use of the file, else 0 or an error. */
int file_is_used(struct segment *seg, uint32_t file, enum file_use use);
/* As file_is_used(), but leaves out this process and those that are exiting. */
int file_is_used_by_others(struct segment *seg, uint32_t file, enum file_use use);
/* Whether any process has a handle of the file, dead ones included. It makes no system call. */
bool file_may_have_handles(const struct segment *seg, uint32_t file);

static inline int file_is_open(struct segment *seg, uint32_t file)
{
	return file_is_used(seg, file, USE_OPEN);
}

#endif
