/* The signals that end a run. */
#ifndef BIN_COMMON_STOP_H
#define BIN_COMMON_STOP_H

#include <signal.h>

/* The signal that asked this process to stop, or 0. */
extern volatile sig_atomic_t stop_signal;

/* From now on SIGINT, SIGTERM and SIGHUP set stop_signal and interrupt system calls. */
void stop_catch(void);
/* As stop_catch(), with sigaction()'s flags. The handler calls `hook`, unless that is NULL. */
void stop_catch_with(int flags, void (*hook)(void));
/* Restores the default action of those signals, which ends the process. */
void stop_release(void);
/* Dies of stop_signal, if there was one, so that the parent sees why. */
void stop_raise(void);

#endif
