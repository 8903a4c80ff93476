/* Telling the library's own fds from those of the program. */
#ifndef SHM_BASE_FD_H
#define SHM_BASE_FD_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A daemon may close our descriptors and get their numbers again. We never use a descriptor's
 * position, so it holds a tag by which we know our own.
 */
int fd_set_cookie(int fd, uint32_t *cookie);
bool fd_has_cookie(int fd, uint32_t cookie);
void fd_close_own(int fd, uint32_t cookie);

/* Opens the file behind a descriptor afresh. */
int fd_reopen(int fd, int flags);

#endif
