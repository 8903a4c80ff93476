/* Restricts the calling process and its children, by seccomp or a private namespace. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include "tests/support/support.h"

/*
 * Plays an older kernel or a sandbox: from now on, the call fails in this process and its children
 * if its argument of that index has all of `bits`. False, with a skip reported, without seccomp.
 */
bool refuse_call(long number, unsigned argument, uint32_t bits, int error);

/* unshare(), through a user namespace if need be. False, with a skip reported, if refused. */
bool enter_namespace(int flag);
/* A tmpfs that only this process and its children see. False as above. */
bool mount_private(const char *folder, const char *options);

#endif
