/* The commands that move a file's bytes through the pool: cat, copy. */
#include "draft.h"
#include "files.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	CHUNK_BYTES = 256 * 1024, /* A chunk is whole pages at any page size. */
	CLEANUP_SECONDS = 5
};

struct source {
	bp_file *file; /* NULL for standard input. */
	uint64_t offset;
	uint64_t end;
	size_t page_size;
};

struct destination {
	char *path; /* With symbolic links resolved, if it exists. */
	struct stat old;
	bool exists;
	mode_t mode;
};

static int null_fd = -1;

static int source_open(bp_pool *pool, const char *path, struct source *source)
{
	if (cli_status(bp_open(pool, path, BP_RDONLY, &source->file)))
		return EXIT_FAILURE;

	int64_t size = bp_size(source->file);

	/* Pages added from now on are left out, or a busy log would never be finished. */
	source->page_size = bp_page_size(pool);
	source->end =
		((uint64_t)size + source->page_size - 1) / source->page_size * source->page_size;
	return cli_status(size);
}

/* Returns the bytes read, 0 at the end, or -1 after a message. */
static ssize_t source_read(struct source *source, char *chunk)
{
	if (!source->file) {
		size_t count = fread(chunk, 1, CHUNK_BYTES, stdin);

		if (!ferror(stdin))
			return (ssize_t)count;
		cli_warn("cannot read standard input: %s", strerror(errno));
		return -1;
	}

	uint64_t left = source->end - source->offset;
	ssize_t count = bp_pread(source->file, chunk, left < CHUNK_BYTES ? left : CHUNK_BYTES,
				 source->offset);

	if (cli_status(count))
		return -1;
	source->offset += (uint64_t)count;
	/*
	 * A partial page was the file's end. If the file has grown since, the rest would be of
	 * another version.
	 */
	if (source->offset % source->page_size != 0)
		source->end = source->offset;
	return count;
}

/* A short write hides an error, which the next call returns. */
static int write_fully(bp_file *file, const char *chunk, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t count = bp_pwrite(file, chunk + done, length - done, offset + done);

		if (cli_status(count))
			return EXIT_FAILURE;
		done += (size_t)count;
	}
	return EXIT_SUCCESS;
}

static bool is_zeros(const char *bytes, size_t length)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

/* Leaves a hole for each page of zeros. */
static int write_sparsely(bp_file *file, size_t page_size, const char *chunk, size_t length,
			  uint64_t offset)
{
	size_t start = 0;

	for (size_t at = 0; at < length; at += page_size) {
		if (length - at < page_size || !is_zeros(chunk + at, page_size))
			continue;
		if (write_fully(file, chunk + start, at - start, offset + start))
			return EXIT_FAILURE;
		start = at + page_size;
	}
	return write_fully(file, chunk + start, length - start, offset + start);
}

/* A NULL target is standard output. */
static int transfer(struct source *source, bp_file *target)
{
	static char chunk[CHUNK_BYTES];

	for (uint64_t offset = 0;;) {
		ssize_t count = source_read(source, chunk);

		if (count < 0 || stop_signal)
			return EXIT_FAILURE;
		/* A last zero gives the length without reserving space, as bp_extend() would. */
		if (count == 0)
			return target && (uint64_t)bp_size(target) < offset
				       ? write_fully(target, "", 1, offset - 1)
				       : EXIT_SUCCESS;
		if (target && (source->file ? write_sparsely(target, source->page_size, chunk,
							     (size_t)count, offset)
					    : write_fully(target, chunk, (size_t)count, offset)))
			return EXIT_FAILURE;
		if (!target)
			fwrite(chunk, 1, (size_t)count, stdout);
		if (!target && !cli_flush())
			return EXIT_FAILURE;
		offset += (uint64_t)count;
	}
}

/* In cat and in copy, the source is closed by the detach that follows every command. */
static int run_cat(const struct request *request)
{
	const char *path = request->operands[0];
	struct source source = {0};
	struct stat input;
	struct stat output;

	if (stat(path, &input) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	    same_file(&input, &output))
		return cli_error("'%s' and standard output are the same file", path);
	if (source_open(request->pool, path, &source))
		return EXIT_FAILURE;
	return transfer(&source, NULL);
}

const struct command cat_command = {
	.name = "cat",
	.summary = "print a file through the pool",
	.details = "Print a file as the pool has it, unwritten changes included. No page is torn.",
	.operands = {"FILE"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_cat,
};

/* Decides whether `path` may be replaced, and with which permissions. */
static int destination_check(const char *source_path, const char *path, struct destination *dest)
{
	bool from_stdin = strcmp(source_path, "-") == 0;
	struct stat source;

	if ((from_stdin ? fstat(STDIN_FILENO, &source) : stat(source_path, &source)) < 0)
		return cli_error("cannot read '%s': %s", source_path, strerror(errno));

	dest->exists = lstat(path, &dest->old) == 0;
	if (!dest->exists && (errno != ENOENT || !*path || path[strlen(path) - 1] == '/'))
		return cli_error("cannot write '%s': %s", path, strerror(errno));
	if (!dest->exists) {
		mode_t mask = umask(0);

		umask(mask);
		dest->mode = (from_stdin ? 0666 : source.st_mode) & ~mask;
		return EXIT_SUCCESS;
	}
	if (stat(path, &dest->old) < 0 || access(path, W_OK) < 0)
		return cli_error("cannot write '%s': %s", path, strerror(errno));
	if (S_ISDIR(dest->old.st_mode))
		return cli_error("'%s' is a directory; name the file to write", path);
	if (!S_ISREG(dest->old.st_mode))
		return cli_error("'%s' is not a regular file", path);
	if (same_file(&source, &dest->old))
		return cli_error("'%s' and '%s' are the same file", source_path, path);
	dest->mode = dest->old.st_mode;
	return EXIT_SUCCESS;
}

static int destination_name(const char *path, struct destination *dest)
{
	dest->path = dest->exists ? realpath(path, NULL) : strdup(path);
	return dest->path ? EXIT_SUCCESS
			  : cli_error("cannot write '%s': %s", path, strerror(errno));
}

/*
 * Gives the copy the old file's owner, as far as our rights allow. In another user's pool the new
 * file is that user's, and stays so.
 */
static void keep_owner(const struct destination *dest, int fd)
{
	struct stat now;

	if (!dest->exists || fstat(fd, &now) < 0 || now.st_uid != geteuid())
		return;
	if (fchown(fd, dest->old.st_uid, dest->old.st_gid) < 0 &&
	    fchown(fd, (uid_t)-1, dest->old.st_gid) < 0)
		cli_warn("cannot keep the group of '%s': %s", dest->path, strerror(errno));
}

static void end_waits(void)
{
	/* Replacing stdin ends a read that is under way, or just about to start. */
	dup2(null_fd, STDIN_FILENO);
	/* Nothing interrupts a wait for a stopped worker's page, so an alarm bounds it. */
	alarm(CLEANUP_SECONDS);
}

/* Writes each page of the draft again, through the pool, which gives it its checksum. */
static int add_checksums(const struct draft *draft, size_t page_size)
{
	static char chunk[CHUNK_BYTES];

	for (uint64_t offset = 0; !stop_signal;) {
		memset(chunk, 0, sizeof(chunk));

		ssize_t count = pread(draft->fd, chunk, sizeof(chunk), (off_t)offset);

		if (count < 0)
			return cli_error("cannot write '%s': %s", draft->path, strerror(errno));
		if (count == 0)
			return EXIT_SUCCESS;

		size_t length = file_pages(draft->pool, (uint64_t)count) * page_size;

		if (write_sparsely(draft->file, page_size, chunk, length, offset))
			break;
		offset += length;
	}
	return EXIT_FAILURE;
}

static int copy_one_moment(const char *path, const struct draft *draft)
{
	int result = bp_backup(draft->pool, path, draft->fd, progress_of_backup, NULL);

	progress_clear();
	if (result == -EAGAIN)
		return cli_error("%s; or give --page-by-page for a copy that is no backup",
				 bp_errmsg());
	if (stop_signal || cli_status(result) || cli_status(bp_refresh(draft->file)))
		return EXIT_FAILURE;
	return draft->flags & BP_CHECKSUM ? add_checksums(draft, bp_page_size(draft->pool))
					  : EXIT_SUCCESS;
}

/* The old DEST gives way only to a complete copy that is on stable storage. */
static int replace(const struct request *request, struct source *source,
		   const struct destination *dest)
{
	unsigned flags = request->options[OPT_CHECKSUM] ? BP_CHECKSUM : 0;
	struct draft draft;

	/* We catch signals so that an interrupted copy removes its draft. */
	null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	stop_catch_with(SA_RESTART, end_waits);
	/* The owner keeps access: any process of the pool may have to write these pages back. */
	umask(~dest->mode & 0077);

	int status = draft_open(request, dest->path, flags, &draft);

	if (status == EXIT_SUCCESS) {
		keep_owner(dest, draft.fd);
		status = source->file && !request->options[OPT_PAGE_BY_PAGE]
				 ? copy_one_moment(request->operands[0], &draft)
				 : transfer(source, draft.file);
		status = status || draft_publish(&draft);
	}
	draft_free(&draft);
	return status;
}

static int run_copy(const struct request *request)
{
	const char *from = request->operands[0];
	const char *to = request->operands[1];
	struct destination dest = {0};
	struct source source = {0};

	if (strcmp(to, "-") == 0)
		return cli_usage_error(
			"DEST must be a file; 'bufctl cat' writes to standard output");

	bool failed = destination_check(from, to, &dest) || destination_name(to, &dest) ||
		      (strcmp(from, "-") != 0 && source_open(request->pool, from, &source)) ||
		      replace(request, &source, &dest);

	free(dest.path);
	if (failed && stop_signal)
		cli_warn("interrupted; '%s' is unchanged", to);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command copy_command = {
	.name = "copy",
	.summary = "copy a file through the pool, even one in use",
	.details =
		"Copy SOURCE as it was at one moment; - is standard input. That fails for a file\n"
		"that keeps changing and is not durable, unless --page-by-page is given.\n"
		"DEST is replaced only by a complete and synced copy.",
	.operands = {"SOURCE", "DEST"},
	.options = TAKES(OPT_CHECKSUM) | TAKES(OPT_PAGE_BY_PAGE) | TAKES(OPT_TIMEOUT),
	.run = run_copy,
};
