/*
 * Committing changes to durable pages, together with their record in the journal.
 *
 * A record has only the bytes that differ from the undo area's. Replayed, they also mend a torn
 * page, since every other byte is the same in all versions since the checkpoint. A checksummed
 * page's record has its new checksum too, so recovery never computes one, and cannot bless a
 * damaged page.
 */
#include "lib/page/record.h"

#include "lib/base/checksum.h"
#include "lib/base/error.h"
#include "lib/journal/append.h"
#include "lib/journal/drain.h"
#include "lib/journal/stream.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/undo.h"

#include <string.h>

#define WORD 8
#define STRIDE 64

struct difference {
	char *out;
	uint32_t id;
	uint64_t base; /* The page's offset in its file. */
	const char *now;
	const char *old;
};

static bool word_differs(const struct difference *page, size_t at)
{
	return memcmp(page->now + at, page->old + at, WORD) != 0;
}

static bool stride_differs(const struct difference *page, size_t at)
{
	uint64_t bits = 0;

	for (size_t i = at; i < at + STRIDE; i += WORD)
		bits |= get_le64(page->now + i) ^ get_le64(page->old + i);
	return bits != 0;
}

/* Adds an op for each run of changed words. A gap that is shorter than an op's head ends no run. */
static void add_range(struct difference *page, size_t at, size_t end)
{
	while (at < end) {
		if (at + STRIDE <= end && !stride_differs(page, at)) {
			at += STRIDE;
			continue;
		}
		while (at < end && !word_differs(page, at))
			at += WORD;

		size_t first = at;
		size_t last = at;

		for (; at < end && at <= last + OP_HEAD; at += WORD)
			if (word_differs(page, at))
				last = at + WORD;
		if (last > first)
			page->out = op_encode(page->out,
					      &(struct op){OP_WRITE, page->id, page->base + first,
							   (uint32_t)(last - first),
							   page->now + first});
	}
}

static char *add_page(const struct thread *thread, const struct held *held, uint32_t id, char *out)
{
	const struct segment *seg = thread->seg;
	const struct undo_record *undo = &thread->slot->undos[held->area];
	uint64_t number = tag_page(PEEK(held->buffer->tag));
	uint32_t finish = PEEK(undo->finish);
	uint32_t size = seg->geometry.page_size;
	uint32_t shift = seg->page_shift - UNDO_CHUNK_BITS;
	bool checksummed = held->file->flags & BP_CHECKSUM;
	size_t end = checksummed ? size - CHECKSUM_BYTES : size;
	struct difference page = {out, id, number << seg->page_shift,
				  buffer_data(seg, PEEK(undo->buffer)),
				  undo_data(seg, thread->id, held->area)};

	/* A page that was overwritten unread has no old bytes to compare with. */
	if (finish & UNDO_FRESH) {
		page.old = journal_zeros();
		if (page.base < file_size(held->file->entry))
			page.out = op_encode(page.out,
					     &(struct op){OP_ZERO, id, page.base, size, NULL});
	}
	for (uint64_t chunks = finish & UNDO_FRESH ? UINT64_MAX : PEEK(undo->saved); chunks;) {
		uint32_t first = (uint32_t)__builtin_ctzll(chunks);
		uint64_t beyond = chunks + (UINT64_C(1) << first); /* Carries through the run. */

		add_range(&page, first << shift,
			  beyond ? (size_t)__builtin_ctzll(beyond) << shift : end);
		chunks &= beyond;
	}
	if (checksummed) {
		char trailer[CHECKSUM_BYTES];

		checksum_trailer(page.now, size, number, trailer);
		page.out = op_encode(page.out, &(struct op){OP_WRITE, id, page.base + end,
							    CHECKSUM_BYTES, trailer});
	}
	if (finish >> UNDO_GROWTH_SHIFT)
		page.out = op_encode(
			page.out, &(struct op){OP_GROW, id,
					       page.base + (finish >> UNDO_GROWTH_SHIFT), 0, NULL});
	return page.out;
}

static bool is_durable_change(const struct held *held)
{
	return held->changing && held->file->flags & BP_DURABLE;
}

/* Returns the pages' one journal, 0 if their files have all lost their names, or an error. */
static int find_journal(struct session *session, const uint32_t *holds, uint32_t count)
{
	const bp_file *first = NULL;
	uint32_t journal = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct held *held = &session->held[holds[i]];

		if (!is_durable_change(held))
			continue;
		const bp_file *file = PEEK(held->file);
		uint32_t own = atomic_load(&file->entry->journal);

		if (!own || !atomic_load(&file->entry->journal_id)) {
			if (atomic_load(&file->entry->name) != NAME_LINKED)
				continue;
			return fail(-ESTALE,
				    "%s has left its journal, as at the exit of this process",
				    path_of(session->thread.seg, file->id).text);
		}
		if (journal && own != journal)
			return fail(-EXDEV,
				    "%s and %s are durable files of two folders, and cannot change "
				    "together",
				    path_of(session->thread.seg, first->id).text,
				    path_of(session->thread.seg, file->id).text);
		journal = own;
		first = file;
	}
	return (int)journal;
}

int record_commit(struct session *session, const uint32_t *holds, uint32_t count, uint32_t areas)
{
	struct thread *thread = &session->thread;
	int journal = find_journal(session, holds, count);
	char *record = journal > 0 ? journal_scratch(session) : NULL;
	char *out = record;

	if (journal < 0 || (journal > 0 && !record))
		return journal < 0 ? journal : -ENOMEM;
	for (uint32_t i = 0; journal && i < count; i++) {
		const struct held *held = &session->held[holds[i]];

		if (is_durable_change(held))
			out = add_page(thread, held, PEEK(held->file->entry->journal_id), out);
	}
	if (out == record) {
		undo_commit(thread, areas);
		undo_finish(thread, areas);
		return 0;
	}
	int err = append_begin(session, (uint32_t)journal, (size_t)(out - record));

	if (err < 0)
		return err;
	/* An exit in another thread may have let a file leave since we looked. */
	if ((err = find_journal(session, holds, count)) < 0) {
		append_cancel(session, (uint32_t)journal);
		return err;
	}
	uint64_t end = ring_stage(thread, (uint32_t)journal, record, (size_t)(out - record),
				  COMMIT_UNDO, 0, areas);

	for (uint32_t i = 0; i < count; i++)
		if (is_durable_change(&session->held[holds[i]]))
			POKE(thread->seg->links[held_buffer(thread, holds[i])].journal_position,
			     end);
	undo_commit(thread, areas);
	undo_finish(thread, areas);
	append_end(session, (uint32_t)journal);
	return 0;
}
