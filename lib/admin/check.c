/* Checking the invariants of a live pool. */
#include "shm/pool/check.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "shm/base/cancel.h"

int bp_check(bp_pool *pool, void (*report)(const char *problem, void *arg), void *arg)
{
	NO_CANCEL();
	struct session *session;

	if (!pool)
		return fail_null();
	int result = session_enter(pool, &session);

	if (result < 0)
		return result;
	result = check_segment(&session->thread, report, arg);
	return result < 0 ? fail_wait(session, result, "a list that is to be checked", 0) : result;
}
