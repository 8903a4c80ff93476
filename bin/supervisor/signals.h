/* The signals that the supervisor obeys, and the names of all. */
#ifndef BIN_SUPERVISOR_SIGNALS_H
#define BIN_SUPERVISOR_SIGNALS_H

/* Blocks the obeyed signals; call it before any thread starts. Returns an fd to poll, or -1. */
int signals_open(void);
/* Returns the next signal that has arrived, or 0. */
int signals_next(int fd);
/* Returns "SIGTERM" or "signal 40", valid until the next call. */
const char *signal_name(int number);

#endif
