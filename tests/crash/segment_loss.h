/* Finds what a trial's files would show after the loss of the segment. */
#ifndef TESTS_SEGMENT_LOSS_H
#define TESTS_SEGMENT_LOSS_H

#include "snapshot.h"

/* Recovers a copy of the files and their journal, so that the trial can go on. */
struct snapshot snapshot_of_recovered(void);

#endif
