/* bgwriter's care of the journals. */
#ifndef LIB_BGWRITER_JOURNALS_H
#define LIB_BGWRITER_JOURNALS_H

#include "lib/base/session.h"

/* Syncs the journals that lag, and checkpoints those that fill, before the workers have to. */
int journals_step(struct session *session);
/* Stores the durable files whose users have died, and removes their journals. */
int journals_release(struct session *session);
/* Returns how soon the journals need another step, or UINT64_MAX. */
uint64_t journals_due_in_ns(const struct segment *seg);

#endif
