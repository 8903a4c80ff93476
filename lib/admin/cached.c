/* Finding the cached pages, for tools. The lookups take no lock. */
#include "lib/admin/cached.h"

#include "lib/store/evict.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/table/hash.h"

#include <stdlib.h>

/*
 * Puts the most valuable page first. Equal pages stay in file order, so that any prefix of the list
 * can still be read in long runs.
 */
static int by_value(const void *a, const void *b)
{
	const struct list_page *left = a;
	const struct list_page *right = b;

	if (left->value != right->value)
		return left->value > right->value ? -1 : 1;
	if (left->file != right->file)
		return left->file < right->file ? -1 : 1;
	return (left->number > right->number) - (left->number < right->number);
}

int64_t cached_pages(const struct segment *seg, struct list_page **result)
{
	uint32_t buffers = buffer_top(seg);
	struct list_page *pages = malloc(buffers * sizeof(*pages));
	uint32_t found = 0;

	if (!pages)
		return -ENOMEM;
	for (uint32_t id = 1; id <= buffers; id++) {
		uint64_t tag = atomic_load(&seg->buffers[id].tag);

		if (!tag || !page_is_valid(&seg->buffers[id]))
			continue;
		float value = policy_value(&seg->policy, id);

		/* The value comes from hints, so it may be a NaN, which would break the sort. */
		pages[found++] = (struct list_page){.number = tag_page(tag),
						    .file = tag_file(tag),
						    .value = value > 0 ? value : 0};
	}
	qsort(pages, found, sizeof(*pages), by_value);
	*result = pages;
	return found;
}

bool cached_has(const struct segment *seg, uint64_t tag)
{
	uint32_t id = hash_peek(seg, tag);

	return id && page_is_valid(&seg->buffers[id]);
}

int cached_drop(struct session *session, uint64_t tag)
{
	uint32_t id = hash_peek(session->thread.seg, tag);

	return id ? evict_and_free(session, id, tag) : 0;
}
