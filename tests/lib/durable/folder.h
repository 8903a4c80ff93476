/* Folders of durable files, and the loss of the pool that was changing them. */
#ifndef TESTS_LIB_DURABLE_FOLDER_H
#define TESTS_LIB_DURABLE_FOLDER_H

#include "tests/support/support.h"

#define DURABLE (BP_RDWR | BP_CREATE | BP_DURABLE)
#define JOURNAL "db/bufpool.journal"
#define FILE_PAGES 8U

/* Makes a file of ORIGINAL pages, and its folder if that is missing, and opens it as durable. */
bp_file *open_durable(const char *path, uint64_t pages);
/* Destroys test_pool's segment with all that it holds, and attaches a new pool. */
void lose_segment(void);
/* Leaves db/a and db/b with FILE_PAGES ORIGINAL pages, which a journal of no pool makes CHANGED. */
void leave_journal(void);
/* Copies the files of a folder into a new one, past the pool. */
void copy_folder(const char *from, const char *to);
/* Returns a digest of the inode, length and bytes of a small file. */
uint64_t digest_of(const char *path);
/* Checks that a recovery of the folder as it is now would give its file "a" these pages. */
void expect_recoverable(const char *folder, uint64_t pages, unsigned version);

#endif
