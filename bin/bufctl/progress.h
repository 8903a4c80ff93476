/* A progress bar on standard error, if that is a terminal. */
#ifndef BIN_BUFCTL_PROGRESS_H
#define BIN_BUFCTL_PROGRESS_H

#include "bufctl.h"

void progress_show(uint64_t done, uint64_t total);
/* Wipes the bar, as is needed before any message. */
void progress_clear(void);
/* A `progress` for bp_backup(). It names the files that are left out, and obeys stop_signal. */
int progress_of_backup(const struct bp_backup_progress *progress, void *unused);

#endif
