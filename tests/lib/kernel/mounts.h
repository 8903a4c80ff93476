/*
 * Real file systems for a test, in a mount namespace that only it and its children see.
 *
 * A function that returns false has reported a skip, and the test then returns.
 */
#ifndef TESTS_LIB_KERNEL_MOUNTS_H
#define TESTS_LIB_KERNEL_MOUNTS_H

#include "tests/support/support.h"

/* Gives the process a mount namespace of its own. It needs root. */
bool enter_private_mounts(void);
/* Mounts a new file system of that type, and makes the folder if it is missing. */
bool mount_new(const char *type, const char *folder, const char *options);
/* Mounts "merged", an overlay of the existing folder "lower" and a new "upper". */
bool mount_overlay(void);
/* Mounts the ext4 in "disk/image" at "fs". The process must have its own mounts already. */
bool mount_image(uint32_t sector_bytes);
/* Makes that image, with a journal, and mounts it. */
bool mount_ext4(uint64_t bytes);
/* Mounts ext4 at "fs". Its disk is a sparse image on a small tmpfs. */
bool mount_thin_disk(uint32_t sector_bytes);
/* Mounts that disk, and over it "merged", whose file "data" of zeros is not yet copied up. */
bool mount_thin_overlay(uint64_t pages);
/* Unmounts "fs", which nobody may be using, and mounts it again. */
void remount_image(void);
/* The same, but the disk gets another device number. */
void remount_image_elsewhere(void);

/* Makes a file on the thin disk whose pages have no backing store yet. */
void make_thin_file(const char *path, uint64_t pages);
/* The same, but ext4 counts the pages as written, and so reads them without error after a loss. */
void make_written_thin_file(const char *path, uint64_t pages);
/* Uses up the backing store, so that the write-back of such pages fails. */
void fill_disk(void);
void free_disk(void);
/* Fills the disk, lets an outsider's fsync of the file take the error, and frees the disk. */
void lose_writes(const char *path);
/* Has the kernel drop the file's clean pages, and with them what it has failed to write. */
void forget_cached(const char *path);

/* The errno of a write to a full loop disk depends on the kernel's version. */
#define expect_disk_error(call) expect_disk_error_at(SITE(#call), (clear_message(), (call)))
void expect_disk_error_at(struct site site, int result);

#endif
