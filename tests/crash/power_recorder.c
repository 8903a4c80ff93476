/* Stands in for the C library's calls that change files, and records them. See power_record.h. */
#undef _FORTIFY_SOURCE
#include "power_record.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* A call on a watched file runs under the record's lock, so the record has the true order. */
struct call {
	int log_fd; /* This is -1 if the file is not watched. */
	struct power_header header;
	struct power_event event;
};

void (*power_hook)(const struct power_event *event);

static void must(bool done)
{
	if (!done) {
		perror("cannot record for a power cut");
		abort();
	}
}

static bool name_of(const char *path, char *name)
{
	const char *folder = getenv(POWER_FOLDER_VARIABLE);

	if (folder == NULL || strncmp(path, folder, strlen(folder)) != 0)
		return false;
	path += strlen(folder);
	if (path[0] != '/' && path[0] != '\0')
		return false;
	must(snprintf(name, POWER_NAME_BYTES, "%s", path) < POWER_NAME_BYTES);
	return true;
}

/* The file need not exist. */
static bool name_of_path(const char *path, char *name)
{
	const char *slash = strrchr(path, '/');
	char folder[PATH_MAX];
	char full[2 * PATH_MAX];

	(void)snprintf(full, sizeof(full), "%.*s.", slash ? (int)(slash - path + 1) : 0, path);
	if (realpath(full, folder) == NULL)
		return false;
	(void)snprintf(full, sizeof(full), "%s/%s", folder, slash ? slash + 1 : path);
	return name_of(full, name);
}

static bool describe_fd(int fd, struct power_event *event)
{
	char link[48];
	char path[PATH_MAX] = "";
	struct stat status;

	(void)snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0 || fstat(fd, &status) < 0)
		return false;
	event->inode = status.st_ino;
	if (event->kind == POWER_SYNC_FILE && S_ISDIR(status.st_mode))
		event->kind = POWER_SYNC_FOLDER;
	return name_of(path, event->name);
}

static void begin(struct call *call, bool watched)
{
	const char *log = getenv(POWER_LOG_VARIABLE);

	call->log_fd = -1;
	if (!watched || log == NULL)
		return;
	call->log_fd = openat(AT_FDCWD, log, O_RDWR | O_CLOEXEC);
	while (flock(call->log_fd, LOCK_EX) < 0)
		must(errno == EINTR);
	must(pread(call->log_fd, &call->header, sizeof(call->header), 0) >= 0);
}

static void store(const struct call *call, const void *data, size_t length, uint64_t offset)
{
	struct iovec part = {(void *)data, length};

	must(pwritev2(call->log_fd, &part, 1, (off_t)offset, 0) == (ssize_t)length);
}

/* A write's bytes are in `parts`. */
static void end(struct call *call, bool happened, const struct iovec *parts)
{
	uint64_t at = sizeof(call->header) + call->header.bytes;
	int error = errno;

	if (call->log_fd < 0)
		return;
	if (happened) {
		store(call, &call->event, sizeof(call->event), at);
		at += sizeof(call->event);
		for (size_t left = parts ? call->event.length : 0; left > 0; parts++) {
			size_t length = parts->iov_len < left ? parts->iov_len : left;

			store(call, parts->iov_base, length, at);
			at += length;
			left -= length;
		}
		call->header.events++;
		call->header.bytes += power_event_bytes(&call->event);
		store(call, &call->header, sizeof(call->header), 0);
	}
	/* The unlock is explicit, since another thread's fork may have copied the fd. */
	must(flock(call->log_fd, LOCK_UN) == 0 && close(call->log_fd) == 0);
	if (happened && power_hook != NULL)
		power_hook(&call->event);
	errno = error;
}

/*
 * Records a sync without making one, since only the record decides what is durable. Others go on
 * writing while this takes its time.
 */
static int record_sync(int fd, enum power_kind kind)
{
	struct call call = {.event.kind = kind};
	bool watched = describe_fd(fd, &call.event);

	if (!watched)
		return (int)syscall(kind == POWER_SYNC_ALL ? SYS_syncfs : SYS_fsync, fd);
	begin(&call, true);
	if (call.log_fd < 0)
		return 0;
	call.event.offset = call.header.events;
	end(&call, false, NULL);
	(void)usleep(200);
	begin(&call, true);
	end(&call, true, NULL);
	return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int fsync(int fd)
{
	return record_sync(fd, POWER_SYNC_FILE);
}

int fdatasync(int fd)
{
	return record_sync(fd, POWER_SYNC_FILE);
}

int syncfs(int fd)
{
	return record_sync(fd, POWER_SYNC_ALL);
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	struct call call = {.event = {.kind = POWER_WRITE, .offset = offset}};

	begin(&call, describe_fd(fd, &call.event));
	ssize_t written = pwritev2(fd, parts, count, offset, 0);

	call.event.length = written;
	end(&call, written > 0, parts);
	return written;
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset)
{
	return pwritev(fd, &(struct iovec){(void *)data, length}, 1, offset);
}

int ftruncate(int fd, off_t length)
{
	struct call call = {.event = {.kind = POWER_TRUNCATE, .offset = length}};
	int (*real)(int, off_t);

	*(void **)&real = dlsym(RTLD_NEXT, "ftruncate64");
	begin(&call, describe_fd(fd, &call.event));
	int result = real(fd, length);

	end(&call, result == 0, NULL);
	return result;
}

int fallocate(int fd, int mode, off_t offset, off_t length)
{
	struct call call = {.event = {.kind = POWER_GROW, .offset = offset + length}};
	int (*real)(int, int, off_t, off_t);

	*(void **)&real = dlsym(RTLD_NEXT, "fallocate64");
	begin(&call, mode == 0 && describe_fd(fd, &call.event));
	int result = real(fd, mode, offset, length);

	end(&call, result == 0, NULL);
	return result;
}

int open(const char *path, int flags, ...)
{
	struct call call = {.event.kind = POWER_CREATE};
	va_list args;

	va_start(args, flags);
	mode_t mode =
		flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
	va_end(args);
	begin(&call, flags & O_CREAT && name_of_path(path, call.event.name));
	bool is_new = call.log_fd >= 0 && access(path, F_OK) < 0;
	int fd = openat(AT_FDCWD, path, flags, mode);

	end(&call, fd >= 0 && is_new && describe_fd(fd, &call.event), NULL);
	return fd;
}

int rename(const char *from, const char *to)
{
	struct call call = {.event.kind = POWER_RENAME};

	begin(&call, name_of_path(from, call.event.name) && name_of_path(to, call.event.new_name));
	int result = renameat(AT_FDCWD, from, AT_FDCWD, to);

	end(&call, result == 0, NULL);
	return result;
}

int unlink(const char *path)
{
	struct call call = {.event.kind = POWER_UNLINK};

	begin(&call, name_of_path(path, call.event.name));
	int result = unlinkat(AT_FDCWD, path, 0);

	end(&call, result == 0, NULL);
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
