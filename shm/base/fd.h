/* Telling the library's own fds from those of the program. */
#ifndef SHM_BASE_FD_H
#define SHM_BASE_FD_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A daemon may close the library's fds and get their numbers again. The library never uses an fd's
 * position for I/O, so it keeps a random cookie there, by which it knows its own fds.
 */
int fd_set_cookie(int fd, uint32_t *cookie);
bool fd_has_cookie(int fd, uint32_t cookie);
/* Closes the fd only if it still has the cookie. */
void fd_close_own(int fd, uint32_t cookie);

/* Opens the file behind an fd again, as a new description. Returns the fd or a negative errno. */
int fd_reopen(int fd, int flags);

#endif
