#ifndef LIB_SCAN_H
#define LIB_SCAN_H

#include "lib/base/handle.h"

/* For a file's close, under the process lock: its scans can from now on only be closed. */
void scans_orphan(bp_file *file);

#endif
