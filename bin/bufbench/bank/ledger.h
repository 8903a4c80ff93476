/*
 * The ledger records which transactions were acknowledged to the bank's clients.
 *
 * It is a mapped file that never passes through the pool, so the audit can trust it, and it
 * outlives any process. Functions return 0, or report and return 1.
 */
#ifndef BUFBENCH_BANK_LEDGER_H
#define BUFBENCH_BANK_LEDGER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define LEDGER_NAME "ledger"
#define MAX_WORKERS 4096
#define MAX_SCALE 40000 /* Keeps account numbers within 32 bits. */
#define ALL_WORKERS UINT32_MAX

/* An entry is written only by the worker of that number, one store at a time. */
struct ledger_entry {
	alignas(64) _Atomic uint64_t acknowledged; /* Its transactions 1 to this have committed. */
	_Atomic uint64_t extent;		   /* The part of the history that it is filling. */
};

enum durability {
	DURABLE_NOT,
	DURABLE_BY_LOG,	    /* The bank has a write-ahead log of its own. */
	DURABLE_BY_JOURNAL, /* Its files are opened with BP_DURABLE. */
};

struct ledger_file {
	char magic[16];
	uint32_t scale;
	uint32_t durable; /* An enum durability. */
	struct ledger_entry entries[MAX_WORKERS];
};

struct ledger {
	struct ledger_file *file;
	int fd;
};

int ledger_create(const char *dir, uint32_t scale, enum durability durable);
/* Claims one worker's entry, or ALL_WORKERS, for this process and those that it forks. */
int ledger_open(struct ledger *ledger, const char *dir, uint32_t worker);
/* Takes the start-up lock, and sets `first` unless a live process has got past ledger_admit(). */
int ledger_enter(struct ledger *ledger, bool *first);
/* Records that this process is using the bank, and releases the start-up lock. */
int ledger_admit(struct ledger *ledger);
/* Closing is harmless on a zeroed struct, and after a failed open. */
void ledger_close(struct ledger *ledger);
uint64_t ledger_total(const struct ledger *ledger);

#endif
