#include "lib/store/compress.h"

#include "lib/base/checksum.h"
#include "lib/base/error.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/table/dirty.h"
#include "shm/table/tier.h"

#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>

#define REJECTS_BORNE 16 /* In a row. After them, */
#define RETRY_EVERY 32	 /* only one in so many of the file's pages is tried. */

/* LZ4's bytes follow it. */
struct record {
	uint64_t checksum; /* Of all that follows, seeded with the record's position. */
	uint64_t tag;
	uint64_t epoch;
	uint64_t length;
};

/* Records are made and verified in private, since the log may be overwritten at any moment. */
struct tier_scratch {
	LZ4_stream_t lz4;
	struct record record;
	char payload[];
};

static_assert(offsetof(struct tier_scratch, payload) ==
		      offsetof(struct tier_scratch, record) + sizeof(struct record),
	      "a record is copied in one piece");

/* A page that shrinks by less than an eighth is not worth the work. */
static uint32_t longest_payload(const struct segment *seg)
{
	return seg->geometry.page_size / 8 * 7;
}

/* NULL without memory; the tier is then passed by. */
static struct tier_scratch *scratch_of(struct session *session)
{
	if (!session->tier_scratch)
		session->tier_scratch =
			malloc(sizeof(struct tier_scratch) + longest_payload(session->thread.seg));
	return session->tier_scratch;
}

static char *record_bytes(struct tier_scratch *bench)
{
	return (char *)bench + offsetof(struct tier_scratch, record);
}

static uint64_t record_checksum(struct tier_scratch *bench, uint64_t position)
{
	size_t lead = sizeof(bench->record.checksum);

	return checksum_bytes(record_bytes(bench) + lead,
			      sizeof(struct record) - lead + bench->record.length, position);
}

/*
 * Says which record would be the held page's, or that it may have none. The epoch is read before
 * the size: a last page that a cut has yet to trim is then either partial or of an old epoch.
 */
static bool identify(const struct segment *seg, uint32_t id, struct record *wanted)
{
	wanted->tag = PEEK(seg->buffers[id].tag);
	wanted->epoch = atomic_load(&seg->files[tag_file(wanted->tag)].tier_epoch);
	return wanted->epoch % 2 == 0 &&
	       file_bytes_in_page(seg, wanted->tag) == seg->geometry.page_size;
}

/* Copies out the head of the wanted record, which is not verified yet. Its position, or 0. */
static uint64_t look_up(const struct tier *tier, const struct record *wanted, struct record *found)
{
	uint64_t position = tier_find(tier, wanted->tag);

	if (!position)
		return 0;
	memcpy(found, tier_record(tier, position), sizeof(*found));
	return found->tag == wanted->tag && found->epoch == wanted->epoch ? position : 0;
}

static bool backs_off(struct session *session, const struct file_entry *entry)
{
	bool skip = PEEK(entry->tier_rejects) >= REJECTS_BORNE &&
		    ++session->tier_offers % RETRY_EVERY != 0;

	count(&session->thread, COUNT_compress_skips, skip);
	return skip;
}

static bool pack(struct session *session, struct tier_scratch *bench, uint32_t id)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[tag_file(bench->record.tag)];
	uint32_t rejects = PEEK(entry->tier_rejects);
	int length = LZ4_compress_fast_extState(&bench->lz4, buffer_data(seg, id), bench->payload,
						(int)seg->geometry.page_size,
						(int)longest_payload(seg), 1);

	if (length > 0 ? rejects > 0 : rejects < REJECTS_BORNE)
		POKE(entry->tier_rejects, length > 0 ? 0 : rejects + 1);
	count(&session->thread, COUNT_compress_rejects, length <= 0);
	bench->record.length = (uint64_t)length;
	return length > 0;
}

static void append(struct thread *thread, const struct tier *tier, struct tier_scratch *bench)
{
	size_t bytes = sizeof(struct record) + bench->record.length;
	uint64_t position = tier_allot(tier, bytes);

	bench->record.checksum = record_checksum(bench, position);
	memcpy(tier_record(tier, position), record_bytes(bench), bytes);
	tier_publish(tier, bench->record.tag, position);
	count(thread, COUNT_compress_stores, 1);
	count(thread, COUNT_compress_stored_bytes, bytes);
}

bool compress_store(struct session *session, uint32_t id)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	struct tier_scratch *bench = scratch_of(session);
	struct record found;
	struct tier tier;

	if (!bench || policy_is_unused(&seg->policy, id) || !identify(seg, id, &bench->record) ||
	    !tier_enter(thread, &tier))
		return false;
	uint64_t position = look_up(&tier, &bench->record, &found);
	bool wanted = (!position || tier_is_fading(&tier, position)) &&
		      !backs_off(session, &seg->files[tag_file(bench->record.tag)]);

	if (wanted && pack(session, bench, id))
		append(thread, &tier, bench);
	tier_leave(thread);
	return wanted;
}

void compress_ahead(struct session *session, const uint32_t *ids, uint32_t found, uint64_t limit)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	uint64_t before = PEEK(thread->slot->counters[COUNT_compress_stores]);
	uint32_t hold = hold_alloc(thread);

	for (uint32_t i = 0; i < found && limit > 0; i++) {
		uint64_t tag = PEEK(seg->buffers[ids[i]].tag);

		if (!tag || page_try_read(thread, hold, ids[i], tag, HOLD_FLUSH) != 0)
			continue;
		if (!buffer_is_dirty(seg, ids[i]))
			limit -= compress_store(session, ids[i]);
		page_unlock(thread, hold);
	}
	hold_free(thread, hold);
	count(thread, COUNT_compress_ahead,
	      PEEK(thread->slot->counters[COUNT_compress_stores]) - before);
}

static bool unpack(struct segment *seg, const struct tier *tier, struct tier_scratch *bench,
		   uint32_t id)
{
	int page_size = (int)seg->geometry.page_size;
	struct record wanted;
	uint64_t position = identify(seg, id, &wanted) ? look_up(tier, &wanted, &bench->record) : 0;

	if (!position)
		return false;
	if (bench->record.length <= longest_payload(seg)) {
		memcpy(bench->payload, tier_record(tier, position) + sizeof(struct record),
		       bench->record.length);
		if (bench->record.checksum == record_checksum(bench, position) &&
		    LZ4_decompress_safe(bench->payload, buffer_data(seg, id),
					(int)bench->record.length, page_size) == page_size)
			return true;
	}
	/* Or its evictor would take the page for stored. */
	tier_remove(tier, wanted.tag);
	return false;
}

uint32_t compress_load(struct session *session, const uint32_t *ids, uint32_t pages)
{
	struct thread *thread = &session->thread;
	struct tier_scratch *bench = scratch_of(session);
	struct tier tier;
	uint32_t done = 0;

	if (!bench || !tier_enter(thread, &tier))
		return 0;
	for (; done < pages && unpack(thread->seg, &tier, bench, ids[done]); done++)
		page_set_valid(&thread->seg->buffers[ids[done]], true);
	tier_leave(thread);
	count(thread, COUNT_compress_hits, done);
	return done;
}

int compress_check_size(const struct geometry *geometry, uint64_t *bytes)
{
	uint64_t pages = *bytes / geometry->page_size;

	if (*bytes && (pages < MIN_BUFFERS || pages > geometry->max_buffers))
		return fail(-EINVAL,
			    "bad size of %" PRIu64 " bytes for the compressed tier: use 0, or from "
			    "%u KiB to the pool's maximum size, %" PRIu64 " bytes",
			    *bytes, MIN_BUFFERS * geometry->page_size / 1024,
			    (uint64_t)geometry->max_buffers * geometry->page_size);
	*bytes = pages * geometry->page_size;
	return 0;
}

uint64_t compress_ratio_percent(const struct segment *seg)
{
	double in = (double)counter_sum(seg, COUNT_compress_stores) * seg->geometry.page_size;
	uint64_t out = counter_sum(seg, COUNT_compress_stored_bytes);

	return out ? (uint64_t)(100 * in / (double)out) : 0;
}
