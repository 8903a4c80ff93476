/*
 * Keeps the roster in /dev/shm, so that it ends with the boot from which start times count.
 * Its supervisor holds a record lock on it, which no child inherits: unlocked means orphaned.
 */
#include "roster.h"

#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
	CREATE_TRIES = 8
};

struct entry {
	int64_t pid;
	uint64_t start_ticks;
	uint64_t pool_inode;
};

static int roster_fd = -1;
static char roster_path[PATH_MAX];
static uint64_t pool_inode;

static uint64_t inode_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The final zero counts, so that words cannot run together. */
static uint64_t hash_word(uint64_t hash, const char *word)
{
	do
		hash = (hash ^ (uint8_t)*word) * FNV_PRIME;
	while (*word++);
	return hash;
}

/* A PID means something only in its namespace, so that is part of the key. */
static uint64_t roster_key(const char *pool, char *const *command)
{
	uint64_t hash = hash_word(FNV_BASIS ^ inode_of("/proc/self/ns/pid"), pool);

	for (; *command; command++)
		hash = hash_word(hash, *command);
	return hash;
}

/* Keeps or closes `fd`. Anyone can make files in /dev/shm, so only our private ones are trusted. */
static bool claim(int fd)
{
	struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
	struct stat status;

	if (fd < 0)
		return false;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IRWXG | S_IRWXO)) && fcntl(fd, F_SETLK, &whole) == 0 &&
	    fstat(fd, &status) == 0 && status.st_nlink == 1) {
		roster_fd = fd;
		return true;
	}
	close(fd);
	return false;
}

/* Returns the number of places up to the last survivor. */
static uint32_t places_in_use(void)
{
	off_t size = lseek(roster_fd, 0, SEEK_END);
	uint32_t count = size > 0 ? (uint32_t)((size_t)size / sizeof(struct entry)) : 0;
	struct process process;
	bool old_pool;

	while (count > 0 && !roster_survivor(count - 1, &process, &old_pool))
		count--;
	return count;
}

/* Also removes the orphaned rosters that it finds without survivors. */
static uint32_t take_over(const char *stem)
{
	char *pattern = cli_format("%s.??????", stem);
	glob_t found = {0};
	uint32_t places = 0;

	(void)glob(pattern, 0, NULL, &found);
	for (size_t i = 0; places == 0 && i < found.gl_pathc; i++) {
		(void)snprintf(roster_path, sizeof(roster_path), "%s", found.gl_pathv[i]);
		if (!claim(open(roster_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)))
			continue;
		places = places_in_use();
		if (places == 0)
			roster_remove();
	}
	globfree(&found);
	free(pattern);
	return places;
}

uint32_t roster_open(const char *pool, char *const *command)
{
	char *segment = cli_format("/dev/shm/bufpool.%s", pool);
	char *stem =
		cli_format("/dev/shm/bufsuper.%.128s.%016" PRIx64, pool, roster_key(pool, command));

	pool_inode = inode_of(segment);

	uint32_t places = take_over(stem);

	/* A supervisor that starts beside us can take our new file for an orphan. */
	for (int try = 0; roster_fd < 0 && try < CREATE_TRIES; try++) {
		(void)snprintf(roster_path, sizeof(roster_path), "%s.XXXXXX", stem);
		claim(mkostemp(roster_path, O_CLOEXEC));
	}
	if (roster_fd < 0)
		log_message("cannot list the workers for a successor: %s", strerror(errno));
	free(stem);
	free(segment);
	return places;
}

bool roster_survivor(uint32_t place, struct process *process, bool *old_pool)
{
	struct entry entry;
	ssize_t count = pread(roster_fd, &entry, sizeof(entry), (off_t)(place * sizeof(entry)));

	if (count != sizeof(entry) || entry.pid <= 1 || entry.pid > INT32_MAX)
		return false;
	*process = (struct process){
		.pid = (pid_t)entry.pid, .start_ticks = entry.start_ticks, .adopted = true};
	*old_pool = entry.pool_inode != pool_inode;
	return process_lives(process);
}

void roster_record(uint32_t place, const struct process *process)
{
	struct entry entry = {process->pid, process->start_ticks, pool_inode};

	if (roster_fd >= 0 &&
	    pwrite(roster_fd, &entry, sizeof(entry), (off_t)(place * sizeof(entry))) < 0)
		log_message("cannot list pid %d for a successor: %s", process->pid,
			    strerror(errno));
}

void roster_remove(void)
{
	if (roster_fd < 0)
		return;
	unlink(roster_path);
	close(roster_fd);
	roster_fd = -1;
}
