/* Watches the calling process's system calls. The real kernel answers each of them. */
#ifndef TESTS_LIB_KERNEL_CALLS_H
#define TESTS_LIB_KERNEL_CALLS_H

#include "tests/support/support.h"

enum call {
	CALL_FDATASYNC,
	CALL_FSYNC,
	CALL_SYNCFS,
	CALL_SYNC_FILE_RANGE,
	CALL_PWRITE,
	CALL_PREAD,
	CALL_FALLOCATE, /* Only with FALLOC_FL_KEEP_SIZE, which leaves out the segment. */
	CALL_FTRUNCATE,
	CALL_OPENDIR,
	CALL_RENAME,
	CALL_UNLINK,
	CALLS
};

/* Returns how many such calls were made since the last time that it was asked. */
unsigned calls_made(enum call call);
/* Makes a child pause when the kernel has answered its nth such call, so that it can be killed. */
void pause_after(enum call call, unsigned nth);
/* Makes a child pause before its next CALL_PREAD, CALL_FTRUNCATE or CALL_FDATASYNC reaches the
 * kernel. */
void pause_before(enum call call);
/* Sets this process's wall clock apart from the one that gives files their times. */
void skew_clock(int seconds);

/* Runs a child until it pauses, and kills it there. */
void run_and_kill(void (*run)(void *arg), void *arg);
/* For a child: starts a checkpoint, and pauses after its first fdatasync. */
void pause_in_checkpoint(void *unused);

#endif
