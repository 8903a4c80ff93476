/* The race inside a PostgreSQL backend. It writes no WAL, so it is for scratch tables only. */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "workload.h"

#include <fcntl.h>
#include <sys/mman.h>

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(race_fill);
PG_FUNCTION_INFO_V1(race_work);

/* These words are the server's page header, so a later word is used instead. */
#define HEADER_WORDS 3

static Relation table;

static uint64_t read_word(uint32_t page, uint32_t word)
{
	Buffer buffer = ReadBuffer(table, page);
	uint32_t skip = word < HEADER_WORDS ? HEADER_WORDS : 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	uint64_t value = ((uint64_t *)BufferGetPage(buffer))[word + skip] - skip;

	UnlockReleaseBuffer(buffer);
	return value;
}

static void write_word(uint32_t page, uint32_t word, uint64_t value)
{
	Buffer buffer = ReadBuffer(table, page);
	uint32_t skip = word < HEADER_WORDS ? HEADER_WORDS : 0;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	((uint64_t *)BufferGetPage(buffer))[word + skip] = value + skip;
	MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
}

static void wrong_word(uint32_t page, uint32_t word)
{
	elog(ERROR, "word %u of page %u is wrong", word, page);
}

/* race_fill(table, pages): makes it so long, and brings it into the kernel's cache. */
Datum race_fill(PG_FUNCTION_ARGS)
{
	uint32_t pages = PG_GETARG_UINT32(1);

	table = relation_open(PG_GETARG_OID(0), AccessExclusiveLock);
	for (uint32_t page = RelationGetNumberOfBlocks(table); page < pages; page++) {
		Buffer buffer = ReadBuffer(table, P_NEW);
		uint64_t *words = (uint64_t *)BufferGetPage(buffer);

		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		PageInit((Page)words, BLCKSZ, 0);
		for (uint32_t word = HEADER_WORDS; word < PAGE_WORDS; word++)
			words[word] = word_index(page, word);
		MarkBufferDirty(buffer);
		UnlockReleaseBuffer(buffer);
	}
	for (uint32_t page = 0; page < pages; page++)
		read_word(page, 0);
	relation_close(table, NoLock);
	PG_RETURN_VOID();
}

/* race_work(table, pages, worker or -1 for the only one, writes, chained) */
Datum race_work(PG_FUNCTION_ARGS)
{
	int32 worker = PG_GETARG_INT32(2);
	struct workload workload = {PG_GETARG_UINT32(1), (uint32_t)NBuffers, PG_GETARG_BOOL(3),
				    PG_GETARG_BOOL(4), worker >= 0};
	int fd = open("../../" CONTROL_FILE, O_RDWR);
	struct control *control =
		mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		elog(ERROR, "cannot map the file " CONTROL_FILE);
	close(fd);
	table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	workload_run(&workload, &(struct operations){read_word, write_word, wrong_word}, control,
		     (uint32_t)Max(worker, 0));
	relation_close(table, NoLock);
	PG_RETURN_VOID();
}
