/*
 * Crash points are where an operation can be interrupted with a different outcome: after each
 * instruction that changes the segment or makes a system call, and at its end. Inside the C
 * library's copies, only a sample of them is tried.
 */
#ifndef TESTS_CRASH_POINTS_H
#define TESTS_CRASH_POINTS_H

#include "operation_suite.h"

/* An interruption gets a victim that is halted at a crash point, and must see it gone. */
typedef void interruption(pid_t victim, unsigned variant);

/*
 * The whole test of one operation: finds its points by single steps, then has a trial at each.
 * The variants take turns, from one that the seed picks. The long mode tries all at each point.
 * Outside it, a durable operation has trials at a sample of its points, which the seed picks too.
 */
void interrupt_everywhere(int index, interruption *interrupt, unsigned variants);

#endif
