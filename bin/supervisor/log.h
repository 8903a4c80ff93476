/* The supervisor's log, on standard error, whose reader may stall without stalling the caller. */
#ifndef BIN_SUPERVISOR_LOG_H
#define BIN_SUPERVISOR_LOG_H

#include "bin/common/cli.h"

/* Logs "TIME bufsuper: message". If too many lines are waiting, it is dropped and counted. */
CLI_PRINTF(1) void log_message(const char *format, ...);
/* Logs each line of another program's output, with the time. Overwrites `text`. */
void log_output(char *text);
/* Logs what can be read from the non-blocking `fd`, as log_output() does. */
void log_relay(int fd);
/* Gives the waiting lines a second to be written. */
void log_flush(void);

#endif
