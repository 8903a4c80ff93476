/* Telling the library's own fds from those of the program. */
#ifndef SHM_BASE_FD_H
#define SHM_BASE_FD_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * A daemon may close the library's fds and get their numbers again. The library never uses an fd's
 * position for I/O, so it keeps a random cookie there, by which it knows its own fds.
 */
int fd_set_cookie(int fd, uint32_t *cookie);
bool fd_has_cookie(int fd, uint32_t cookie);
/* Closes the fd only if it still has the cookie. */
void fd_close_own(int fd, uint32_t cookie);

/*
 * Works as openat() with O_CLOEXEC, but never returns 0, 1 or 2, where the program's output would
 * land in the file. Returns the fd or a negative errno.
 */
int fd_open(int folder, const char *path, int flags, mode_t mode);
/* These are opendir(), and fopen() for reading, above the standard streams. */
DIR *fd_opendir(const char *path);
FILE *fd_fopen(const char *path);

#define STREAMS 3

struct plugs {
	int fds[STREAMS];
	int count;
	bool locked;
};

struct plugs plug_streams(void);
void unplug_streams(const struct plugs *plugs);

/*
 * Until the block ends, each closed standard stream has an fd that can be neither read nor written.
 * Threads then take turns, or one would free a low number just as another opens a file.
 */
#define ABOVE_STREAMS()                                                                            \
	const struct plugs plugs __attribute__((cleanup(unplug_streams), unused)) = plug_streams()

/* Opens the file behind an fd again, as a new description. Returns the fd or a negative errno. */
int fd_reopen(int fd, int flags);

/*
 * Returns 1 if anything but the fd's own description locks any of the bytes, else 0 or an error. No
 * `bytes` stands for all that follow.
 */
int fd_test_lock(int fd, uint64_t byte, uint64_t bytes);

#endif
