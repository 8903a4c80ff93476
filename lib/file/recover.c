/* An operator's means against damaged, unsyncable and vanished files. */
#include "lib/base/checksum.h"
#include "lib/os/fd_cache.h"
#include "lib/file/entry.h"
#include "lib/store/evict.h"
#include "lib/page/fetch.h"
#include "lib/file/names.h"
#include "shm/lock/filetable.h"
#include "shm/table/hash.h"
#include "shm/lock/lock.h"
#include "shm/lock/pagelock.h"
#include "lib/file/size.h"
#include "lib/os/change_detect.h"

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

/* 1 if the stored page is bad. Past the end there are zeros. */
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

/* What looks bad may be a write in flight. No write runs while we are the page's writer. */
static int check_stored_locked(const struct verifier *verifier, uint64_t number)
{
	struct session *session;
	int result = session_enter(verifier->file->pool, &session);

	if (result < 0)
		return result;
	uint32_t hold = hold_alloc(&session->actor);

	result = fetch_page(session, verifier->file, number, FETCH_BLANK, hold);
	if (result > 0) {
		result = check_stored(verifier, number);
		page_unlock_write(&session->actor, hold, 0);
	}
	hold_free(&session->actor, hold);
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
	verifier->fd = descriptor_fd(pool, verifier->file->plain);
	result = verifier->fd < 0
			 ? fail_errno(verifier->fd, "cannot read %s", verifier->path)
			 : verify_pages(verifier, file_size(verifier->file->entry), report, arg);

	int err = bp_close(verifier->file);

	return err < 0 ? err : result;
}

int64_t bp_verify(bp_pool *pool, const char *path, size_t page_size,
		  void (*report)(uint64_t page, void *arg), void *arg)
{
	struct verifier verifier = {.path = path, .page_size = page_size};
	struct inode_state state;

	if (!path)
		return fail_null();
	if (pool)
		return verify_live(pool, &verifier, report, arg);
	if (page_size < MIN_PAGE_SIZE || page_size > MAX_PAGE_SIZE || page_size & (page_size - 1))
		return fail(-EINVAL, "bad page size %zu: use a power of two from 4 to 64 KiB",
			    page_size);
	verifier.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	int64_t result = verifier.fd < 0 ? last_error() : inode_stat(verifier.fd, &state);

	if (result < 0)
		error_set_errno((int)result, "cannot open %s", path);
	else
		result = entry_check_type(path, &state);
	if (result == 0 && descriptor_claimed(NULL, verifier.fd) > 0)
		result = fail(-EBUSY, "%s is open in a pool; verify it through that pool", path);
	if (result == 0)
		result = verify_pages(&verifier, state.size, report, arg);
	if (verifier.fd >= 0)
		close(verifier.fd);
	return result;
}

/* Calls `act` for each entry that has or had the path, and for the file now there. */
static int64_t for_entries_at(bp_pool *pool, const char *path,
			      int64_t (*act)(struct session *, uint32_t, int64_t))
{
	struct session *session;
	struct inode_state state;
	char resolved[PATH_MAX];
	int64_t result = table_enter(pool, path, &session);

	if (result < 0)
		return result;
	int fd = inode_look(pool, path, 0, &state);
	uint32_t present = fd < 0 ? 0 : file_find(&pool->seg, &state.identity);
	/* Its folder may be gone too; the full path from bp_files() then names it. */
	const char *name = inode_resolve_parent(pool, path, resolved) == 0 ? resolved : path;
	bool known = present;

	if (fd >= 0)
		close(fd);
	for (uint32_t file = 0;
	     result >= 0 && (file = file_find_by_path(&pool->seg, name, file));) {
		known = true;
		if (file != present)
			result = act(session, file, result);
	}
	/* The file now there is meant only if there is no other. */
	if (present && result == 0)
		result = act(session, present, result);
	table_unlock(session);
	return known ? result : fail(-ENOENT, "pool %s knows no file %s", pool->name, path);
}

static int64_t clear_error(struct session *session, uint32_t file, int64_t so_far)
{
	int err = atomic_exchange(&session->actor.seg->files[file].sync_error, 0);

	return err ? err : so_far;
}

int bp_clear_error(bp_pool *pool, const char *path)
{
	return (int)for_entries_at(pool, path, clear_error);
}

/* Pages that can still reach their file are not for discarding. */
static int check_lost(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct path path = path_of(&pool->seg, file);
	struct file_identity identity;
	struct inode_state state;
	int result = mark_test(&pool->seg, file_mark(file));

	if (result > 0)
		return fail(-EBUSY, "%s is still open; stop its users first", path.text);
	file_identity(&pool->seg.files[file], &identity);

	int fd = result < 0 ? result : inode_find(pool, path.text, &identity);

	if (fd == -ESTALE)
		return 0;
	result = fd < 0 ? fd : inode_stat(fd, &state);
	if (fd >= 0)
		close(fd);
	if (result < 0)
		return fail_errno(result, "cannot look for %s", path.text);
	if (stamp_compare(&pool->seg, file, &state) == OUTSIDE_REWRITTEN)
		return 0;
	return fail(-EEXIST, "%s is still there and unchanged; a checkpoint writes its pages",
		    path.text);
}

static int64_t discard(struct session *session, uint32_t file, int64_t so_far)
{
	struct file_entry *entry = &session->actor.seg->files[file];
	int64_t lost = names_reconcile(session, file);

	if (lost == 0)
		lost = file_lock(session, file);
	if (lost < 0)
		return lost;
	lost = check_lost(session, file);
	if (lost == 0)
		lost = evict_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (lost >= 0) {
		count(&session->actor, COUNT_pages_discarded, (uint64_t)lost);
		atomic_store(&entry->write_error, 0);
		atomic_store(&entry->name, NAME_DELETED);
	}
	file_unlock(session, file);
	return lost < 0 ? lost : so_far + lost;
}

int64_t bp_discard(bp_pool *pool, const char *path)
{
	return for_entries_at(pool, path, discard);
}
