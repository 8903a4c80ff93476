/* Reports to systemd, by the protocol of sd_notify(3). */
#ifndef BIN_SUPERVISOR_NOTIFY_H
#define BIN_SUPERVISOR_NOTIFY_H

#include "bin/common/cli.h"

/* Takes NOTIFY_SOCKET out of the environment: a worker must not speak for the whole service. */
void notify_init(void);
/* Logs a message, and sends it as the status, with `state`: "READY=1", "STOPPING=1" or "". */
CLI_PRINTF(2) void announce(const char *state, const char *format, ...);

#endif
