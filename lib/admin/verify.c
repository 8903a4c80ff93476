/* Verifying the checksums of the pages that a file has on the disk. */
#include "lib/admin/host.h"
#include "lib/base/checksum.h"
#include "lib/base/error.h"
#include "lib/file/open.h"
#include "lib/journal/format.h"
#include "lib/journal/recovery.h"
#include "lib/os/deferred_close.h"
#include "lib/os/fd_cache.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/pool_lock.h"
#include "lib/page/fetch.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct verifier {
	const char *path;
	int fd;
	size_t page_size;
	char *page;
	bp_file *file; /* NULL without a pool. */
};

/* Returns 1 if the page on the disk is bad, 0 or an error. Bytes past the end count as zeros. */
static int check_stored(const struct verifier *verifier, uint64_t number)
{
	size_t done = 0;

	while (done < verifier->page_size) {
		ssize_t got = pread(verifier->fd, verifier->page + done, verifier->page_size - done,
				    (off_t)(number * verifier->page_size + done));
		int err = got < 0 ? last_error() : 0;

		if (got == 0)
			break;
		if (err < 0 && err != -EINTR)
			return fail_errno(err, "cannot read %s", verifier->path);
		done += err < 0 ? 0 : (size_t)got;
	}
	memset(verifier->page + done, 0, verifier->page_size - done);
	return !checksum_is_valid(verifier->page, verifier->page_size, number);
}

/*
 * Checks a page again as its writer. It may have looked bad because a write was in flight, and no
 * write runs while this thread is the writer.
 */
static int check_stored_locked(const struct verifier *verifier, uint64_t number)
{
	struct session *session;
	int result = session_enter(verifier->file->pool, &session);

	if (result < 0)
		return result;
	uint32_t hold = hold_alloc(&session->thread);

	result = fetch_page(session, verifier->file, number, FETCH_BLANK, hold);
	if (result > 0) {
		result = check_stored(verifier, number);
		page_unlock_write(&session->thread, hold, 0);
	}
	hold_free(&session->thread, hold);
	return result == -ENXIO ? 0 : result;
}

static int64_t verify_pages(struct verifier *verifier, uint64_t size,
			    void (*report)(uint64_t page, void *arg), void *arg)
{
	int64_t bad = 0;

	verifier->page = malloc(verifier->page_size);
	if (!verifier->page)
		return fail_errno(-ENOMEM, "cannot verify %s", verifier->path);
	for (uint64_t number = 0; number * verifier->page_size < size && bad >= 0; number++) {
		int result = check_stored(verifier, number);

		if (result > 0 && verifier->file)
			result = check_stored_locked(verifier, number);
		if (result > 0 && report)
			report(number, arg);
		bad = result < 0 ? result : bad + result;
	}
	free(verifier->page);
	return bad;
}

static int64_t verify_live(bp_pool *pool, struct verifier *verifier,
			   void (*report)(uint64_t page, void *arg), void *arg)
{
	if (verifier->page_size && verifier->page_size != bp_page_size(pool))
		return fail(-EINVAL, "pool %s has pages of %zu bytes, not %zu", pool->name,
			    bp_page_size(pool), verifier->page_size);
	verifier->page_size = bp_page_size(pool);

	int64_t result = bp_open(pool, verifier->path, BP_RDONLY, &verifier->file);

	if (result < 0)
		return result;
	verifier->fd = fd_cache_number(pool, verifier->file->plain);
	result = verifier->fd < 0
			 ? fail_errno(verifier->fd, "cannot read %s", verifier->path)
			 : verify_pages(verifier, file_size(verifier->file->entry), report, arg);

	int err = close_for_good(verifier->file);

	return err < 0 ? err : result;
}

static bool is_open_in_a_pool(int fd)
{
	struct inode_state state;
	char path[PATH_MAX];

	return inode_identify(fd, &state) == 0 && inode_path(fd, path) == 0 &&
	       pool_lock_check(NULL, path, &state.identity) == -EBUSY;
}

/* A page that a power cut has torn is not bad if a journal mends it. The size may change too. */
static int recover_first(const struct verifier *verifier, struct inode_state *state)
{
	char path[PATH_MAX];
	char journal[PATH_MAX];

	if (inode_path(verifier->fd, path) < 0 || path_beside(path, JOURNAL_NAME, journal) < 0)
		return 0;
	int err = journal_recover(&(struct recovery){.path = journal, .wanted = path_name(path)});

	if (err == 0 && (err = inode_stat(verifier->fd, state)) < 0)
		return fail_errno(err, "cannot examine %s", verifier->path);
	return err;
}

int64_t bp_verify(bp_pool *pool, const char *path, size_t page_size,
		  void (*report)(uint64_t page, void *arg), void *arg)
{
	NO_CANCEL();
	struct verifier verifier = {.path = path, .page_size = page_size};
	struct inode_state state;

	if (!path)
		return fail_null();
	if (pool)
		return verify_live(pool, &verifier, report, arg);
	if (page_size < MIN_PAGE_SIZE || page_size > MAX_PAGE_SIZE || page_size & (page_size - 1))
		return fail(-EINVAL, "bad page size %zu: use a power of two from 4 to 64 KiB",
			    page_size);
	int64_t result = host_set_up();

	if (result < 0)
		return result;
	verifier.fd = fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
	result = verifier.fd < 0 ? verifier.fd : inode_stat(verifier.fd, &state);
	if (result < 0)
		error_set_errno((int)result, "cannot open %s", path);
	else
		result = inode_check_regular(path, &state);
	if (result == 0 && is_open_in_a_pool(verifier.fd))
		result = fail(-EBUSY, "%s is open in a pool; verify it through that pool", path);
	if (result == 0)
		result = recover_first(&verifier, &state);
	if (result == 0)
		result = verify_pages(&verifier, state.size, report, arg);
	if (verifier.fd >= 0)
		deferred_close_fd(verifier.fd);
	return result;
}
