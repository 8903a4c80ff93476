/* Temporary folders for one run. Functions report their errors, and return an exit status. */
#ifndef BUFBENCH_SCRATCH_DIR_H
#define BUFBENCH_SCRATCH_DIR_H

#include <bufpool.h>
#include <limits.h>
#include <stdbool.h>

/* Parses --dir. Returns false after a usage error. */
bool option_dir(const char *text, const char **dir);

/* Makes a new folder in `parent`, or if that is NULL in $TMPDIR. On failure `dir` is empty. */
int scratch_dir_make(char dir[PATH_MAX], const char *parent);
/*
 * Removes a folder with its files. Unless `pool` is NULL they are unlinked through it, so that
 * their pages are never written.
 */
int scratch_dir_remove(const char *dir, bp_pool *pool);

int path_join(char path[PATH_MAX], const char *dir, const char *name);

#endif
