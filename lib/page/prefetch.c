/* Reading pages into the pool before anybody asks for them. */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/page/fetch.h"
#include "shm/table/hash.h"

#include <stdlib.h>

#define LINES_AT_ONCE 16 /* About as many as a CPU can be fetching at once. */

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

static bool is_listed(const uint64_t *numbers, uint32_t count, uint64_t number)
{
	for (uint32_t i = 0; i < count; i++)
		if (numbers[i] == number)
			return true;
	return false;
}

/*
 * Has the CPU fetch what the gets of these pages will read, one step for all at a time so that its
 * cache misses overlap. Adds those in no buffer to the `found` in `missing`, and returns the sum.
 */
static uint32_t warm_cpu(const bp_file *file, const uint64_t *numbers, size_t count, uint64_t pages,
			 uint64_t *missing, uint32_t found)
{
	const struct segment *seg = &file->pool->seg;
	const _Atomic uint32_t *buckets[LINES_AT_ONCE];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(buckets[i] =
					   hash_bucket(seg, hash_of(file->first_tag + numbers[i])));
	for (size_t i = 0; i < count; i++) {
		uint32_t id = PEEK(*buckets[i]);

		__builtin_prefetch(&file->buffers[id]);
		__builtin_prefetch(file->pages + id * file->page_size);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t id = numbers[i] < pages ? hash_peek(seg, file->first_tag + numbers[i]) : 0;

		if (id)
			__builtin_prefetch(file->pages + id * file->page_size);
		else if (numbers[i] < pages && !is_listed(missing, found, numbers[i]))
			missing[found++] = numbers[i];
	}
	return found;
}

int bp_prefetch_pages(bp_file *file, const uint64_t *numbers, size_t count)
{
	struct session *session;
	uint64_t missing[BATCH_PAGES];
	uint32_t found = 0;

	if (!file || (!numbers && count))
		return fail_null();
	int err = handle_enter(file, &session);

	if (err < 0)
		return err;
	uint64_t pages = pages_in(&file->pool->seg, size_current(session, file));
	/* Reading more pages than the pool holds would only evict the first ones. */
	uint64_t room = buffer_count(&file->pool->seg);

	for (size_t at = 0, step; at < count && room && err == 0; at += step) {
		step = least(least(count - at, LINES_AT_ONCE), BATCH_PAGES - found);
		found = warm_cpu(file, numbers + at, step, pages, missing, found);
		if (!found || (found < BATCH_PAGES && at + step < count))
			continue;
		found = (uint32_t)least(found, room);
		qsort(missing, found, sizeof(*missing), by_number);
		err = fetch_list(session, file, missing, found);
		room -= found;
		found = 0;
	}
	return err;
}
