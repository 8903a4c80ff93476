/*
 * Adding records to a journal, each at once with the change in the pool that it tells of.
 *
 * Every change of a member's size is made under append_lock, so the records have them in order.
 */
#include "lib/journal/append.h"

#include "lib/base/describe.h"
#include "lib/journal/drain.h"
#include "lib/journal/journal_fd.h"
#include "lib/os/folder.h"
#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <string.h>

uint64_t journal_fill(const struct segment *seg, uint32_t journal)
{
	struct journal *state = journal_at(seg, journal);
	uint64_t drained = PEEK(state->drained);
	uint64_t head = atomic_load(&state->head);

	return PEEK(journal_cursor(state)->offset) + (head > drained ? head - drained : 0);
}

bool journal_is_full(const struct segment *seg, uint32_t journal)
{
	/* A stream has half of the journal's size. Its last eighth is for the puts under way. */
	return journal_fill(seg, journal) >= setting(seg, SETTING_journal_size) / 16 * 7;
}

int append_begin(struct session *session, uint32_t journal, size_t length)
{
	struct thread *thread = &session->thread;
	struct journal *state = journal_at(thread->seg, journal);
	int err = ring_expose(thread->seg, journal);

	if (err < 0)
		return fail_file(thread->seg, err, "cannot map the ring of", PEEK(state->file));
	while ((err = journal_check_error(thread->seg, journal)) == 0) {
		err = spin_acquire(thread, &state->append_lock);
		if (err < 0)
			return fail_wait(session, err, "", PEEK(state->file));
		if (likely(ring_has_room(thread->seg, journal, length)))
			return 0;
		append_cancel(session, journal);
		err = journal_drain(session, journal, true);
		if (err < 0)
			break;
	}
	return err;
}

void append_cancel(struct session *session, uint32_t journal)
{
	lock_release(&session->thread, &journal_at(session->thread.seg, journal)->append_lock);
}

void append_end(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;

	ring_publish(&session->thread);
	append_cancel(session, journal);
	if (unlikely(!ring_has_room(seg, journal, journal_ring_bytes(&seg->geometry) / 2) ||
		     journal_is_full(seg, journal)))
		session->journal_due = journal;
}

/* Stages one op. The caller has begun an append for it. */
static uint64_t stage(struct session *session, uint32_t journal, const struct op *op,
		      enum commit_kind kind, uint32_t file, uint64_t value)
{
	char record[OP_HEAD + 2 * (NAME_MAX + 1)];

	return ring_stage(&session->thread, journal, record,
			  (size_t)(op_encode(record, op) - record), kind, file, value);
}

int append_op(struct session *session, uint32_t journal, const struct op *op)
{
	int err = append_begin(session, journal, OP_HEAD + op->length);

	if (err < 0)
		return err;
	stage(session, journal, op, COMMIT_PLAIN, 0, 0);
	append_end(session, journal);
	return 0;
}

int append_growth(struct session *session, uint32_t file, uint64_t bytes)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);

	if (!journal) {
		file_raise_size(entry, bytes);
		return 0;
	}
	int err = append_begin(session, journal, OP_HEAD);

	if (err < 0)
		return err;
	stage(session, journal, &(struct op){OP_GROW, PEEK(entry->journal_id), bytes, 0, NULL},
	      COMMIT_GROWTH, file, bytes);
	file_raise_size(entry, bytes);
	append_end(session, journal);
	wakeup_if_wanted(session->thread.seg->header, WAKE_ON_DIRTY);
	return 0;
}

int append_cut(struct session *session, uint32_t file, uint64_t bytes)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);
	int err = append_begin(session, journal, OP_HEAD);

	if (err < 0)
		return err;
	stage(session, journal, &(struct op){OP_CUT, PEEK(entry->journal_id), bytes, 0, NULL},
	      COMMIT_CUT, file, 0);
	atomic_store(&entry->size_word, bytes << SIZE_SHIFT | SIZE_CUT);
	append_end(session, journal);
	return 0;
}

int append_member(struct session *session, uint32_t file, uint32_t id)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);
	struct path path = path_of(session->thread.seg, file);
	const char *name = path_name(path.text);
	char bytes[OP_IDENTITY + NAME_MAX];
	struct op op = {OP_FILE, id, 0, (uint32_t)(OP_IDENTITY + strlen(name)), bytes};
	struct file_identity identity;

	if (op.length > sizeof(bytes) || !*name)
		return fail_file(session->thread.seg, -ENAMETOOLONG, "cannot journal", file);
	file_identity(entry, &identity);
	identity_encode(bytes, &identity);
	memcpy(bytes + OP_IDENTITY, name, op.length - OP_IDENTITY);

	int err = append_begin(session, journal, OP_HEAD + op.length);

	if (err < 0)
		return err;
	op.offset = file_size(entry);

	uint64_t end = stage(session, journal, &op, COMMIT_MEMBER, file, id);

	if (PEEK(entry->journal_id) != id) {
		atomic_store(&entry->journal_joined, end);
		atomic_store(&entry->journal_id, id);
	}
	append_end(session, journal);
	/* The clock may have stepped back since the file was stored. */
	put_le64(bytes,
		 least(atomic_load(&entry->stored_mtime_ns), atomic_load(&entry->known_mtime_ns)));
	return append_op(session, journal, &(struct op){OP_TIME, id, 0, sizeof(uint64_t), bytes});
}

int append_drop(struct session *session, uint32_t file, bool if_stored)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);
	int err = append_begin(session, journal, OP_HEAD);

	if (err < 0)
		return err;
	/* A page is listed as dirty before its record, and a write is counted before that ends. */
	if (if_stored && (atomic_load(&entry->dirty_count) || file_needs_sync(entry) ||
			  file_size_state(entry) != SIZE_STEADY)) {
		append_cancel(session, journal);
		return 1;
	}
	stage(session, journal, &(struct op){OP_DROP, PEEK(entry->journal_id), 0, 0, NULL},
	      COMMIT_MEMBER, file, 0);
	atomic_store(&entry->journal_id, 0);
	append_end(session, journal);
	return 0;
}
