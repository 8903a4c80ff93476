/* Keeps the file that records which transactions were acknowledged. */
#include "ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bin/bufbench/scratch_dir.h"
#include "bin/common/cli.h"

static const char magic[16] = "bufbench bank 1";

/* File locks cover one byte for each worker, and then these two. */
enum {
	TURN_BYTE = MAX_WORKERS,
	ADMITTED_BYTE
};

/* Syncs the ledger, its folder and that folder's parent. Returns an errno. */
static int store(int fd, const char *dir)
{
	int folder = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return errno;

	/* An unreadable parent is skipped, since the folder cannot be new in it. */
	int parent = openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = fsync(fd) < 0 || fsync(folder) < 0 || (parent >= 0 && fsync(parent) < 0) ? errno
											   : 0;

	if (parent >= 0)
		close(parent);
	close(folder);
	return err;
}

int ledger_create(const char *dir, uint32_t scale, enum durability durable)
{
	uint32_t fields[] = {scale, durable};
	char path[PATH_MAX];

	if (path_join(path, dir, LEDGER_NAME))
		return 1;

	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return cli_error("cannot create %s: %s", path, strerror(errno));

	/*
	 * The space is allocated now, so that a full disk is never a SIGBUS. The magic is written
	 * last.
	 */
	int err = posix_fallocate(fd, 0, sizeof(struct ledger_file));

	if (!err && (pwrite(fd, fields, sizeof(fields), offsetof(struct ledger_file, scale)) < 0 ||
		     pwrite(fd, magic, sizeof(magic), 0) < 0))
		err = errno;
	if (!err && durable)
		err = store(fd, dir);
	close(fd);
	if (!err)
		return 0;
	unlink(path);
	return cli_error("cannot write %s: %s", path, strerror(err));
}

static int claim(int fd, const char *dir, uint32_t worker)
{
	struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

	if (worker != ALL_WORKERS) {
		lock.l_start = worker;
		lock.l_len = 1;
	}
	if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
		return 0;
	if (errno != EAGAIN && errno != EACCES)
		return cli_error("cannot lock the bank in %s: %s", dir, strerror(errno));
	if (worker == ALL_WORKERS)
		return cli_error("the bank in %s is in use; stop its workers first", dir);
	return cli_error("the bank in %s is in use by another worker %u, a run or an audit", dir,
			 worker);
}

static int map(struct ledger *ledger, const char *path)
{
	struct stat status;

	if (fstat(ledger->fd, &status) == 0 && status.st_size == sizeof(struct ledger_file)) {
		struct ledger_file *file = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE,
						MAP_SHARED, ledger->fd, 0);

		if (file == MAP_FAILED)
			return cli_error("cannot map %s: %s", path, strerror(errno));
		if (memcmp(file->magic, magic, sizeof(magic)) == 0 && file->scale >= 1 &&
		    file->scale <= MAX_SCALE && file->durable <= DURABLE_BY_JOURNAL) {
			ledger->file = file;
			return 0;
		}
		munmap(file, sizeof(*file));
	}
	return cli_error("%s is damaged, or is not a bank's ledger", path);
}

int ledger_open(struct ledger *ledger, const char *dir, uint32_t worker)
{
	char path[PATH_MAX];

	if (path_join(path, dir, LEDGER_NAME))
		return 1;
	*ledger = (struct ledger){.fd = open(path, O_RDWR | O_CLOEXEC)};
	if (ledger->fd < 0 && errno == ENOENT)
		return cli_error("there is no bank in %s; make one with --init", dir);
	if (ledger->fd < 0)
		return cli_error("cannot open %s: %s", path, strerror(errno));
	if (claim(ledger->fd, dir, worker) || map(ledger, path)) {
		close(ledger->fd);
		return 1;
	}
	return 0;
}

static int lock_byte(struct ledger *ledger, int command, short type, off_t byte)
{
	struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
	int result;

	do
		result = fcntl(ledger->fd, command, &lock);
	while (result < 0 && errno == EINTR);
	return result;
}

static int lock_error(void)
{
	return cli_error("cannot lock the bank's ledger: %s", strerror(errno));
}

int ledger_enter(struct ledger *ledger, bool *first)
{
	if (lock_byte(ledger, F_OFD_SETLKW, F_WRLCK, TURN_BYTE) < 0)
		return lock_error();
	*first = lock_byte(ledger, F_OFD_SETLK, F_WRLCK, ADMITTED_BYTE) == 0;
	return *first || errno == EAGAIN || errno == EACCES ? 0 : lock_error();
}

int ledger_admit(struct ledger *ledger)
{
	if (lock_byte(ledger, F_OFD_SETLK, F_RDLCK, ADMITTED_BYTE) < 0 ||
	    lock_byte(ledger, F_OFD_SETLK, F_UNLCK, TURN_BYTE) < 0)
		return lock_error();
	return 0;
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger->file)
		return;
	munmap(ledger->file, sizeof(*ledger->file));
	close(ledger->fd);
	ledger->file = NULL;
}

uint64_t ledger_total(const struct ledger *ledger)
{
	uint64_t total = 0;

	for (uint32_t worker = 0; worker < MAX_WORKERS; worker++)
		total += ledger->file->entries[worker].acknowledged;
	return total;
}
