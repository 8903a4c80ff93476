/* Making an empty pool in a new segment. */
#include "shm/pool/format.h"

#include "shm/policy/policy.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#include <time.h>

int segment_format(struct segment *seg, const struct preamble *preamble, uint32_t buffers,
		   uint32_t policy)
{
	struct header *header = seg->header;
	int err = segment_reserve_tables(seg, buffers);

	if (err == 0)
		err = segment_reserve_pages(seg, 0, buffers);
	if (err < 0)
		return err;
	header->preamble = *preamble;
	header->buffer_count = buffers;
	header->buffer_reach = buffers;
	header->buffer_top = buffers;
	header->created_s = (uint64_t)time(NULL);
	header->stats_reset_s = header->created_s;
#define X(name, unit, initial, min, max, help) header->settings[SETTING_##name] = (initial);
	SETTINGS(X)
#undef X
	hash_format(seg);
	freelist_format(seg);
	policy_set_size(&seg->policy, buffers);
	policy_select(&seg->policy, policy);
	header->preamble.ready = 1;
	return 0;
}
