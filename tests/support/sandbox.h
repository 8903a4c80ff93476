/* Restricts the calling process and its children, by seccomp or a private namespace. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include "tests/support/support.h"

/*
 * Imitates an older kernel or a sandbox: from now on, the call fails in this process and its
 * children if its argument of that index has all of `bits`. Without seccomp, it reports a skip and
 * returns false.
 */
bool refuse_call(long number, unsigned argument, uint32_t bits, int error);

/*
 * Calls unshare(), in a user namespace if need be. If refused, it reports a skip and returns false.
 */
bool enter_namespace(int flag);
/* Mounts a tmpfs that only this process and its children see. Fails like enter_namespace(). */
bool mount_private(const char *folder, const char *options);

#endif
