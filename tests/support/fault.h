/* A shim over the system calls of the suite that links it, and private namespaces. */
#ifndef TESTS_SUPPORT_FAULT_H
#define TESTS_SUPPORT_FAULT_H

#include "tests/support/support.h"

#include <stdatomic.h>

/* Shared with the children that are started after the first call of faults(). */
struct faults {
	atomic_int failing_fsyncs; /* So many fail with EIO. No fsync reaches the disk. */
	atomic_uint fsyncs;
	atomic_uint writes;
	atomic_uint longest_write;  /* If set: writes are short, and every other is interrupted. */
	atomic_bool pause_in_write; /* The next short write ends in child_pause(). */
	atomic_bool pause_at_link;  /* linkat() calls child_pause() first. */
};

struct faults *faults(void);

/*
 * Plays an older kernel or a sandbox: from now on, the call fails in this process and its children
 * if its argument of that index has all of `bits`. False, with a skip reported, without seccomp.
 */
bool refuse_call(long number, unsigned argument, uint32_t bits, int error);

/* unshare(), through a user namespace if need be. False, with a skip reported, if refused. */
bool enter_namespace(int flag);
/* A tmpfs that only this process and its children see. False as above. */
bool mount_private(const char *folder, const char *options);

/* A child makes the file's first pages CHANGED, and ends without closing it. */
void leave_changes(const char *path, uint64_t pages);
/* Gets a page with BP_NOWAIT and puts it. Returns what the get did. */
int try_page(bp_file *file, uint64_t number, unsigned mode);

#endif
