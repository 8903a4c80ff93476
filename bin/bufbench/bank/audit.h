/* Checks an idle bank's rows and history against what its ledger acknowledged. */
#ifndef BUFBENCH_BANK_AUDIT_H
#define BUFBENCH_BANK_AUDIT_H

#include "bank.h"
#include "bin/common/table.h"

struct audit {
	uint64_t acknowledged;
	uint64_t records;
	uint64_t lost;	      /* Acknowledged transactions that the history lacks. */
	uint64_t bad_records; /* Malformed, repeated, or never begun. */
	uint64_t bad_rows;    /* Missing, damaged, or not the sum of their history. */
	int64_t totals[TABLE_COUNT];
	int64_t history_total;
};

/* Reports the first few problems. Returns 1 only if it could not finish, or stop_signal was set. */
int audit_run(struct audit *audit, struct bank *bank);
bool audit_passed(const struct audit *audit);
void audit_describe(const struct audit *audit, struct table *record);

#endif
