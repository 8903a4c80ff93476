/*
 * What a disk may hold after the power was cut at any point of a record (see power_record.h).
 *
 * It is the worst disk that POSIX allows. Each sector of a write, each change of length and each
 * change of name is kept or lost on its own, unless a sync covered it: the file's for its bytes
 * and length, the folder's for a name. A rename between two folders is two changes.
 */
#ifndef TESTS_POWER_CUT_H
#define TESTS_POWER_CUT_H

#include "power_record.h"
#include "tests/support/support.h"

struct power_step {
	const struct power_event *event;
	const char *data;
	size_t file;	    /* This is the step that created the file concerned. */
	size_t durable_at;  /* The step survives every cut from this on (or SIZE_MAX). */
	size_t new_name_at; /* The new name of a rename survives from this cut on. */
	bool ignored;	    /* This sync makes nothing durable. */
};

struct power_record {
	struct power_step *steps;
	size_t count;
	char *bytes;
};

/* Makes the folder. From now on, what happens in it is recorded, also by programs that we run. */
void power_watch(const char *folder);
/* Has the programs that this process executes from now on load the recorder. */
void power_preload(void);
/* Returns the number of events so far, which is the cut that stands for this moment. */
size_t power_now(void);
struct power_record power_load(void);
/* Works out anew what is durable when, after a change of `ignored`. */
void power_note_syncs(struct power_record *record);
void power_free(struct power_record *record);
/*
 * Makes `folder` what the watched one may be after the first `cut` events. Seed 0 loses all that
 * was not synced. The folder may be used again, for any cut of the same record.
 */
void power_cut(const struct power_record *record, size_t cut, uint64_t seed, const char *folder);

#endif
