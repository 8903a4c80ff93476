/*
 * Implements the write-ahead log as a control block followed by a ring of records of one size.
 *
 * Records are numbered from 1, without gaps, and hold the new bytes of one transaction. Writing
 * those again is right whatever the page held, so recovery need not know whether it is old, new or
 * torn.
 *
 * A process's death needs no handling here: the pool commits a record with its pages or undoes
 * both, and a checkpoint or a recovery can be begun again from any point.
 */
#include "wal.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define MAGIC UINT64_C(0x31676f6c6c617762)

/*
 * The control block takes the place of a record at the start of the file. It fits one sector, so it
 * is never torn.
 */
struct control {
	uint64_t magic;
	uint64_t capacity;
	uint64_t redo; /* The data files have stored all records before this one. */
	uint64_t keep; /* A value of redo that is itself stored; earlier records may be replaced. */
};

static_assert(WAL_MIN_BYTES % sizeof(struct wal_record) == 0, "records never cross a page");

static uint64_t checksum(const struct wal_record *record)
{
	uint64_t sum = MAGIC;

	for (size_t at = sizeof(record->checksum); at < sizeof(*record); at += sizeof(sum)) {
		uint64_t word;

		memcpy(&word, (const char *)record + at, sizeof(word));
		sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 32;
	}
	return sum;
}

/* Returns a record's number, or 0 if the record is unused or torn. */
static uint64_t number_of(const struct wal_record *record)
{
	return record->checksum == checksum(record) ? record->number : 0;
}

static uint64_t place_of(const struct wal *wal, uint64_t number)
{
	return (1 + number % wal->capacity) * sizeof(struct wal_record);
}

static int read_log(struct wal *wal, void *bytes, size_t length, uint64_t offset)
{
	ssize_t got = bp_pread(wal->log, bytes, length, offset);

	if (got < 0)
		return (int)got;
	return (size_t)got == length ? 0 : -EUCLEAN;
}

static int sync_data(struct wal *wal)
{
	int err = 0;

	for (uint32_t i = 0; i < wal->file_count && err == 0; i++)
		err = bp_sync(wal->files[i]);
	return err;
}

int wal_format(struct wal *wal, uint64_t bytes)
{
	struct control control = {MAGIC, bytes / sizeof(struct wal_record) - 1, 1, 1};
	ssize_t err = sync_data(wal);

	if (err == 0)
		err = bp_extend(wal->log, bytes);
	if (err == 0)
		err = bp_pwrite(wal->log, &control, sizeof(control), 0);
	return err < 0 ? (int)err : bp_sync(wal->log);
}

int wal_open(struct wal *wal)
{
	struct control control;
	int err = read_log(wal, &control, sizeof(control), 0);

	if (err < 0)
		return err;
	wal->capacity = (uint64_t)bp_size(wal->log) / sizeof(struct wal_record) - 1;
	if (control.magic != MAGIC || control.capacity != wal->capacity || wal->capacity < 2)
		return -EUCLEAN;
	wal->next = control.redo;
	return 0;
}

/*
 * Moves wal->next to the first free record, and holds its page. That lock is all that orders the
 * log. Its holder gets no other page, since finding a buffer may take a sync of this very log.
 */
static int hold_end(struct wal *wal, bp_page *page, size_t *offset)
{
	for (;;) {
		uint64_t place = place_of(wal, wal->next);
		int err = bp_get(wal->log, place / wal->page_size, BP_EDIT, page);

		if (err < 0)
			return err;
		*offset = place % wal->page_size;

		uint64_t found = number_of((struct wal_record *)((char *)page->data + *offset));

		if (found < wal->next)
			return 0;
		wal->next = found + 1;
		bp_put(page);
	}
}

static void describe(const struct wal *wal, const struct wal_change *change, struct wal_redo *redo)
{
	assert(change->length <= WAL_CHANGE_BYTES);
	redo->offset = change->page->number * wal->page_size + change->offset;
	redo->file = change->file;
	redo->length = change->length;
	memcpy(redo->bytes, (char *)change->page->data + change->offset, change->length);
}

int wal_commit(struct wal *wal, const struct wal_change *changes, size_t count)
{
	bp_page *pages[WAL_MAX_CHANGES + 1];
	struct wal_record record = {0};
	struct control control;
	bp_page end;
	size_t offset = 0;
	int err = read_log(wal, &control, sizeof(control), 0);

	assert(count <= WAL_MAX_CHANGES);
	for (size_t i = 0; i < count && err == 0; i++) {
		describe(wal, &changes[i], &record.changes[i]);
		pages[i] = changes[i].page;
		err = bp_write_after(pages[i], wal->log);
	}
	if (err == 0)
		err = hold_end(wal, &end, &offset);
	if (err < 0)
		return err;

	bool full = wal->next >= control.keep + wal->capacity;

	/* A checkpoint is due twice in each turn of the ring, so that the ring seldom fills. */
	wal->checkpoint_due = full || wal->next % (wal->capacity / 2) == 0;
	err = full ? -ENOBUFS : bp_edit(&end, offset, sizeof(record));
	if (err < 0) {
		bp_undo(&end);
		return err;
	}
	record.number = wal->next++;
	record.checksum = checksum(&record);
	memcpy((char *)end.data + offset, &record, sizeof(record));
	pages[count] = &end;
	return bp_put_all(pages, count + 1);
}

/* Neither `redo` nor `keep` is ever lowered, since checkpoints may overtake each other. */
static int raise_control(struct wal *wal, uint64_t redo, uint64_t keep)
{
	bp_page page;
	int err = bp_get(wal->log, 0, BP_WRITE, &page);

	if (err < 0)
		return err;

	struct control *control = page.data;

	control->redo = redo > control->redo ? redo : control->redo;
	control->keep = keep > control->keep ? keep : control->keep;
	return bp_put(&page);
}

/* Frees the records before `number`. Each step must be on stable storage before the next may be. */
static int free_before(struct wal *wal, uint64_t number)
{
	int err = sync_data(wal);

	if (err == 0)
		err = raise_control(wal, number, 0);
	if (err == 0)
		err = bp_sync(wal->log);
	return err < 0 ? err : raise_control(wal, number, number);
}

int wal_checkpoint(struct wal *wal)
{
	int err = free_before(wal, wal->next);

	wal->checkpoint_due = err < 0;
	return err;
}

static int replay(struct wal *wal, const struct wal_record *record)
{
	for (size_t i = 0; i < WAL_MAX_CHANGES && record->changes[i].length; i++) {
		const struct wal_redo *redo = &record->changes[i];

		if (redo->file >= wal->file_count || redo->length > WAL_CHANGE_BYTES)
			return -EUCLEAN;

		ssize_t done =
			bp_pwrite(wal->files[redo->file], redo->bytes, redo->length, redo->offset);

		if (done < 0)
			return (int)done;
	}
	return 0;
}

int wal_recover(struct wal *wal)
{
	/*
	 * Whole records may lie beyond a torn one, so numbering resumes above any number that they
	 * can have.
	 */
	uint64_t restart = wal->next + wal->capacity;
	/*
	 * The log is synced before it is replayed, since an earlier pool may have written it
	 * without a sync.
	 */
	int err = raise_control(wal, 0, 0);

	if (err == 0)
		err = bp_sync(wal->log);
	for (; err == 0; wal->next++) {
		struct wal_record record;

		err = read_log(wal, &record, sizeof(record), place_of(wal, wal->next));
		if (err < 0 || number_of(&record) != wal->next)
			break;
		err = replay(wal, &record);
	}
	wal->next = restart;
	return err < 0 ? err : free_before(wal, restart);
}
