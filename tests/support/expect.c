/* The assertions and skips that support.h declares. */
#include "tests/support/support.h"

#undef fail /* Check and the library both define this macro. */
#include "lib/base/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void fail_at(struct site site, const char *format, ...)
{
	char what[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	/* Check keeps the first message but the last place, which may be another process's. */
	ck_abort_msg("%s:%d: %s %s (seed %" PRIu64 "; last error: %s)", site.file, site.line,
		     site.text, what, test_seed(), bp_errmsg());
	abort();
}

void expect_eq_at(struct site site, int64_t value, int64_t wanted)
{
	if (value != wanted)
		fail_at(site, "is %" PRId64 ", not %" PRId64, value, wanted);
}

void clear_message(void)
{
	error_set("%s", "");
}

void expect_error_at(struct site site, int64_t result, int error)
{
	if (result != -error)
		fail_at(site, "is %" PRId64 ", not %d (%s)", result, -error, strerror(error));
	if (bp_errmsg()[0] == '\0')
		fail_at(site, "left no message");
}

void expect_message_at(struct site site, const char *part)
{
	if (strstr(bp_errmsg(), part) == NULL)
		fail_at(site, "does not mention \"%s\"", part);
}

void report_skip(const char *reason)
{
	(void)dprintf(STDOUT_FILENO, "SKIP: %s: %s\n", tcase_name(), reason);
}
