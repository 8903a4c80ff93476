/* Reading pages into the pool before anybody asks for them. */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/page/fetch.h"

int bp_prefetch(bp_file *file, uint64_t number, size_t count)
{
	struct session *session;

	if (!file)
		return fail_null();
	int err = handle_enter(file, &session);

	if (err < 0 || count == 0)
		return err;
	uint64_t pages = pages_in(&file->pool->seg, size_current(session, file));

	if (number >= pages)
		return fail_past_end(file, number);
	/* Reading more pages than the pool holds would only evict the first ones. */
	uint64_t end = number + least(least(count, pages - number), buffer_count(&file->pool->seg));

	while (number < end) {
		int read = fetch_ahead(session, file, number, end - number);

		if (read < 0)
			return read;
		number += read ? (uint64_t)read : 1;
	}
	return 0;
}
