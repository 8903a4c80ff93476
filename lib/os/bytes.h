/* Reading and writing whole ranges of a file. Errors are negative errnos without a message. */
#ifndef LIB_OS_BYTES_H
#define LIB_OS_BYTES_H

#include <stddef.h>
#include <stdint.h>

/* What lies past the end of the file reads as zeros. */
int bytes_read(int fd, void *to, size_t length, uint64_t offset);
int bytes_write(int fd, const void *from, size_t length, uint64_t offset);
int bytes_truncate(int fd, uint64_t length);
int bytes_sync(int fd);
/* Stores the file's times too. */
int bytes_sync_inode(int fd);
/* Syncs the folder that `fd` is open on, or its file system if that syncs no folders. */
int bytes_sync_folder(int fd);

#endif
