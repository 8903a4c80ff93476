/* Each thread's last error message. */
#ifndef LIB_BASE_ERROR_H
#define LIB_BASE_ERROR_H

#include <errno.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1), cold))

void error_set(const char *format, ...) PRINTF_LIKE(1);
/* Sets the message, and appends the text of `err`, a negative errno. */
void error_set_errno(int err, const char *format, ...) PRINTF_LIKE(2);

/*
 * These set the message and yield `err`. Never pass `errno` itself, which they may change. They are
 * macros so that the compiler and the analyser see the result.
 */
#define fail(err, ...) (error_set(__VA_ARGS__), (err))
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), (err))
#define fail_null() fail(-EINVAL, "%s: an argument is NULL", __func__)

/* A put or a close returns -EINTR only if it can be made again, whatever a file system says. */
static inline int error_as_final(int err)
{
	return err == -EINTR ? -EIO : err;
}

#endif
