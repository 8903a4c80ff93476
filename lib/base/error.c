/* Each thread's last error message. */
#include "lib/base/error.h"

#include "bufpool.h"
#include "shm/base/layout.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * The text is on the heap, because all our thread-local storage is static TLS, of which dlopen()
 * has little to give.
 */
static _Thread_local char *message;
static _Thread_local bool failed;

static pthread_key_t exit_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Atomic bool has_exit_key;

static void at_thread_exit(void *unused)
{
	(void)unused;
	free(message);
	message = NULL;
}

static void set_up(void)
{
	has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
}

/* After dlclose(), a thread that exits must not call code that is gone. */
__attribute__((destructor(101))) static void tear_down(void)
{
	if (atomic_exchange(&has_exit_key, false))
		pthread_key_delete(exit_key);
}

static void replace_message(char *text)
{
	free(message);
	message = text;
	failed = true;
	pthread_once(&once, set_up);
	if (has_exit_key)
		(void)pthread_setspecific(exit_key, &exit_key);
}

void error_set(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	replace_message(text);
}

void error_set_errno(int err, const char *format, ...)
{
	va_list args;
	char cause[128];
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	error_set("%s: %s", text ? text : "failed", strerror_r(-err, cause, sizeof(cause)));
	free(text);
}

const char *bp_errmsg(void)
{
	if (message)
		return message;
	return failed ? "failed, and had no memory to say why" : "no error";
}
