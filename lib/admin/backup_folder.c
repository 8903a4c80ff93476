/*
 * A copy of a folder's files as they were at one moment.
 *
 * Each round lists the folder under members_lock, which keeps names and membership still, and then
 * copies the files that have no good copy. A member's copy is good if the file has been a member
 * since the copy began, and any other if the file has not changed. The moment is that of the round
 * in which all are good. Small latecomers are copied under the lock, so that such a round comes.
 */
#include "lib/admin/backup.h"
#include "lib/base/error.h"
#include "lib/file/journal_join.h"
#include "lib/file/journal_table.h"
#include "lib/file/open.h"
#include "lib/file/size.h"
#include "lib/journal/format.h"
#include "lib/os/bytes.h"
#include "lib/os/deferred_close.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "lib/store/flush.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	ROUNDS = 32,
	LOCKED_BYTES = 1 << 20, /* What may be copied under the lock. It doubles every round. */
	AGAIN = 1
};

/* Copies wait for their names in a folder with the one name that none of them can have. */
#define STAGE JOURNAL_NAME

struct item {
	char name[NAME_MAX + 1];
	struct inode_state state;
	uint32_t number; /* Names its copy in STAGE. */
	bp_file *file;	 /* Keeps a member in its journal; may be NULL. */
	struct witness known;
	bool listed;
	bool copied;
	bool good;	      /* It has a good copy, or is left out. */
	uint32_t spoiled;     /* The copies that plain changes have spoiled. */
	const char *left_out; /* The reason, or NULL. */
};

struct folder {
	struct backup *backup;
	char journal_path[PATH_MAX];
	DIR *listing;
	int to;
	struct item *items;
	size_t count;
	size_t capacity;
	uint32_t last_number;
};

/* list() has made sure that it fits. */
static struct path source_path(const struct folder *folder, const struct item *item)
{
	struct path path;

	(void)path_beside(folder->journal_path, item->name, path.text);
	return path;
}

struct staged {
	char text[sizeof(STAGE) + 16];
};

static struct staged staged_path(const struct item *item)
{
	struct staged path;

	snprintf(path.text, sizeof(path.text), STAGE "/%u", item->number);
	return path;
}

static int fail_to_write(const struct item *item, int err)
{
	return fail_errno(err, "cannot write the copy of %s", item->name);
}

static int open_copy(const struct folder *folder, const struct item *item)
{
	int fd = openat(folder->to, staged_path(item).text, O_RDWR | O_CREAT | O_CLOEXEC,
			(item->state.mode & 0777) | 0600);

	if (fd >= 0)
		return fd;
	fd = last_error();
	return fail_to_write(item, fd);
}

/* Gives an fd, or returns AGAIN if the name no longer leads to the item. */
static int open_source(const struct folder *folder, const struct item *item, int *fd)
{
	bp_pool *pool = folder->backup->pool;
	struct path path = source_path(folder, item);
	int found = inode_find(pool, path.text, &item->state.identity);

	*fd = found < 0 ? found : rights_reopen(pool, found, O_RDONLY);
	if (found >= 0)
		close(found);
	if (found == -ESTALE)
		return AGAIN;
	return *fd < 0 ? fail_errno(*fd, "cannot open %s", path.text) : 0;
}

/* Each name of a file with several is an item of its own. */
static struct item *item_for(struct folder *folder, const struct file_identity *identity)
{
	for (size_t i = 0; i < folder->count; i++)
		if (!folder->items[i].listed &&
		    identity_equal(&folder->items[i].state.identity, identity))
			return &folder->items[i];
	if (folder->count == folder->capacity) {
		size_t capacity = 2 * folder->capacity + 8;
		struct item *larger = reallocarray(folder->items, capacity, sizeof(*larger));

		if (!larger)
			return NULL;
		folder->items = larger;
		folder->capacity = capacity;
	}
	folder->items[folder->count] = (struct item){.number = ++folder->last_number};
	return &folder->items[folder->count++];
}

static int list_name(struct folder *folder, const char *name)
{
	char path[PATH_MAX];
	struct inode_state state;
	int fd = path_beside(folder->journal_path, name, path);

	if (fd == 0)
		fd = inode_look(folder->backup->pool, path, O_NOFOLLOW, &state);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fail_errno(fd, "cannot examine %s", name);
	close(fd);

	struct item *item = item_for(folder, &state.identity);

	if (!item)
		return fail_errno(-ENOMEM, "cannot list %s", path);
	memcpy(item->name, name, strlen(name) + 1);
	item->state = state;
	item->listed = true;
	return 0;
}

/* Returns AGAIN if the folder has changed meanwhile, as a rename can hide a file from a listing. */
static int list(struct folder *folder)
{
	struct inode_state before;
	struct inode_state after = {0};
	int err = inode_stat(dirfd(folder->listing), &before);

	for (size_t i = 0; i < folder->count; i++)
		folder->items[i].listed = false;
	rewinddir(folder->listing);
	while (err == 0) {
		errno = 0;

		const struct dirent *found = readdir(folder->listing);

		if (!found) {
			err = errno ? last_error() : inode_stat(dirfd(folder->listing), &after);
			if (err == 0)
				return before.mtime_ns == after.mtime_ns ? 0 : AGAIN;
		} else if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0 &&
			   strcmp(found->d_name, JOURNAL_NAME) != 0 &&
			   (err = list_name(folder, found->d_name)) < 0) {
			return err;
		}
	}
	return fail_errno(err, "cannot list the folder of %s", folder->journal_path);
}

/* A durable file is counted as changed when it joins or leaves, so one change proves nothing. */
static bool has_plain_writer(struct segment *seg, struct item *item, const struct witness *now)
{
	bool written = now->file && file_is_used(seg, now->file, USE_FLAGS) > 0;

	if (now->joined != item->known.joined ||
	    (now->file && atomic_load(&seg->files[now->file].flags) & BP_DURABLE))
		return false;
	return written || ++item->spoiled > 2;
}

/* Decides whether the item is good. The caller holds members_lock. */
static int judge(struct folder *folder, struct item *item)
{
	struct witness now;
	int fd;

	item->left_out = S_ISREG(item->state.mode) ? NULL : "it is not a regular file";
	item->good = item->left_out != NULL;
	if (item->good || !item->copied)
		return 0;
	int result = open_source(folder, item, &fd);

	if (result != 0)
		return result < 0 ? result : 0;
	result = witness_take(folder->backup, item->name, fd, &now);
	deferred_close_fd(fd);
	if (result < 0)
		return result;
	if (now.member || item->known.member) {
		item->good = now.member == item->known.member && now.joined == item->known.joined;
	} else if (now.stored && now.length == item->known.length &&
		   witness_agrees(&item->known, &now)) {
		item->good = true;
	} else if (has_plain_writer(&folder->backup->pool->seg, item, &now)) {
		item->left_out = "it is not durable, and is being changed";
		item->good = true;
	}
	return 0;
}

static int copy(struct folder *folder, struct item *item)
{
	struct backup *backup = folder->backup;
	struct path path = source_path(folder, item);
	int from;
	int result = open_source(folder, item, &from);

	if (result != 0)
		return result < 0 ? result : 0;
	int to = open_copy(folder, item);

	backup->progress.path = path.text;
	result = to < 0 ? to : backup_copy_all(backup, path.text, from, to, &item->known);
	backup->progress.path = NULL;
	item->copied = true;
	if (to >= 0)
		close(to);
	deferred_close_fd(from);
	return result;
}

static bool is_wanted(const struct item *item)
{
	return item->listed && !item->good;
}

/* Returns 0 once it has fixed the backup's moment, or AGAIN. The caller holds members_lock. */
static int try_to_end(struct folder *folder, int round)
{
	uint64_t wanted_bytes = 0;
	int listed = list(folder);
	int err = listed < 0 ? listed : 0;

	for (size_t i = 0; i < folder->count && err == 0; i++) {
		struct item *item = &folder->items[i];

		err = item->listed ? judge(folder, item) : 0;
		wanted_bytes += is_wanted(item) ? item->state.size : 0;
	}
	if (err < 0 || listed == AGAIN || round == 0 ||
	    wanted_bytes > (uint64_t)LOCKED_BYTES << round)
		return err < 0 ? err : AGAIN;
	for (size_t i = 0; i < folder->count; i++) {
		struct item *item = &folder->items[i];

		if (is_wanted(item) && (err = copy(folder, item)) == 0)
			err = judge(folder, item);
		if (err < 0 || is_wanted(item))
			return err < 0 ? err : AGAIN;
	}
	return backup_mark_end(folder->backup);
}

static void forget_unlisted(struct folder *folder)
{
	size_t kept = 0;

	for (size_t i = 0; i < folder->count; i++) {
		const struct item *item = &folder->items[i];

		if (item->listed) {
			folder->items[kept++] = *item;
			continue;
		}
		(void)unlinkat(folder->to, staged_path(item).text, 0);
		if (item->file)
			(void)close_for_good(item->file);
	}
	folder->count = kept;
}

/* A file that has just been renamed or unlinked is left to the next round. */
static int open_handle(struct folder *folder, struct item *item)
{
	struct file_identity identity;
	int err =
		open_as_guest(folder->backup->pool, source_path(folder, item).text, 0, &item->file);

	if (err < 0)
		return err == -ENOENT ? 0 : err;
	file_identity(item->file->entry, &identity);
	if (!identity_equal(&identity, &item->state.identity)) {
		(void)close_for_good(item->file);
		item->file = NULL;
	}
	return 0;
}

/* A page that is being changed shows that its file is in use, so nothing waits for it. */
static int store_plain(struct session *session, const bp_file *file)
{
	if (!file || atomic_load(&file->entry->journal_id))
		return 0;
	session_begin(session, false);

	int result = size_settle(session, file->id);

	if (result >= 0)
		result = flush_file_unheld(session, file->id);
	return result < 0 ? result : 0;
}

static int copy_wanted(struct folder *folder)
{
	struct backup *backup = folder->backup;
	int err = 0;

	(void)repair_all(&backup->pool->seg);
	backup->progress.total_bytes = backup->progress.done_bytes;
	for (struct item *item = folder->items; err == 0 && item < folder->items + folder->count;
	     item++) {
		if (is_wanted(item) && !item->file)
			err = open_handle(folder, item);
		backup->progress.total_bytes += is_wanted(item) ? item->state.size : 0;
	}
	for (size_t i = 0; i < folder->count && err == 0; i++)
		if (is_wanted(&folder->items[i]) &&
		    (err = store_plain(backup->session, folder->items[i].file)) == 0)
			err = copy(folder, &folder->items[i]);
	return err;
}

/* A folder without a journal gets a place too, so that one which is made meanwhile is held. */
static int hold_journal(struct folder *folder)
{
	struct backup *backup = folder->backup;
	int result = 0;

	while (result >= 0 && !backup->journal) {
		result = journal_lock_path(backup->session, folder->journal_path, true);
		if (result < 0)
			break;
		uint32_t journal = (uint32_t)result;

		members_unlock(backup->session, journal);
		result = backup_hold(backup, journal);
		if (journal_of_path(backup->pool, folder->journal_path) != (int)journal)
			backup_release(backup);
	}
	return result;
}

static int copy_until_good(struct folder *folder)
{
	struct backup *backup = folder->backup;

	for (int round = 0; round < ROUNDS; round++) {
		session_begin(backup->session, false);

		int result = members_lock(backup->session, backup->journal);

		if (result < 0)
			return result;
		backup->silent = true;
		result = journal_of_path(backup->pool, folder->journal_path) == (int)backup->journal
				 ? try_to_end(folder, round)
				 : fail(-ESTALE, "%s or its folder was moved during the backup",
					folder->journal_path);
		backup->silent = false;
		members_unlock(backup->session, backup->journal);
		if (result < 0)
			return result;
		forget_unlisted(folder);
		if (result == 0 || (result = copy_wanted(folder)) < 0)
			return result;
	}
	return fail(-EAGAIN, "the files beside %s kept changing through %d rounds of copies",
		    folder->journal_path, ROUNDS);
}

static int replay(struct folder *folder)
{
	struct replica *replicas = calloc(folder->count + 1, sizeof(*replicas));
	size_t count = 0;
	int result = 0;

	if (!replicas)
		return fail_errno(-ENOMEM, "cannot replay %s", folder->journal_path);
	for (size_t i = 0; i < folder->count && result >= 0; i++) {
		const struct item *item = &folder->items[i];

		if (!item->left_out && item->known.member &&
		    (result = open_copy(folder, item)) >= 0)
			replicas[count++] = (struct replica){item->known.member, result};
	}
	if (result >= 0)
		result = backup_replay(folder->backup, replicas, count);
	while (count)
		close(replicas[--count].fd);
	free(replicas);
	return result;
}

static int confirm(struct folder *folder)
{
	int err = 0;

	for (size_t i = 0; i < folder->count && err == 0; i++)
		if (!folder->items[i].left_out && !folder->items[i].known.member)
			err = backup_confirm(folder->backup, &folder->items[i].known);
	return err;
}

static int give_name(struct folder *folder, const struct item *item)
{
	int fd = open_copy(folder, item);

	if (fd < 0)
		return fd;
	int err = bytes_sync(fd);

	close(fd);
	if (err == 0)
		err = errno_or(
			renameat(folder->to, staged_path(item).text, folder->to, item->name));
	return err < 0 ? fail_to_write(item, err) : 0;
}

/* Returns how many files it has named. */
static int give_names(struct folder *folder)
{
	struct backup *backup = folder->backup;
	int named = 0;
	int err = 0;

	for (size_t i = 0; i < folder->count && err == 0; i++) {
		const struct item *item = &folder->items[i];
		struct path path = source_path(folder, item);

		backup->progress.path = path.text;
		backup->progress.left_out = item->left_out;
		if (item->left_out)
			(void)unlinkat(folder->to, staged_path(item).text, 0);
		err = item->left_out ? backup_report(backup) : give_name(folder, item);
		backup->progress.path = NULL;
		named += !item->left_out;
	}
	if (err == 0 && (err = errno_or(unlinkat(folder->to, STAGE, AT_REMOVEDIR))) < 0)
		return fail_errno(err, "cannot finish the backup");
	return err < 0 ? err : named;
}

static int run(struct folder *folder)
{
	int err = errno_or(mkdirat(folder->to, STAGE, 0700));

	if (err < 0)
		return fail_errno(err, "cannot write to the destination");
	err = hold_journal(folder);
	if (err == 0)
		err = copy_until_good(folder);
	if (err == 0)
		err = replay(folder);
	backup_release(folder->backup);
	if (err == 0)
		err = confirm(folder);
	return err < 0 ? err : give_names(folder);
}

int backup_folder(struct backup *backup, const char *path, int to)
{
	struct folder folder = {.backup = backup, .to = to};
	char inside[PATH_MAX];

	if (snprintf(inside, sizeof(inside), "%s/-", path) >= (int)sizeof(inside) ||
	    path_beside(inside, JOURNAL_NAME, folder.journal_path) < 0)
		return fail_errno(-ENAMETOOLONG, "cannot open %s", path);
	/* A journal that a power cut has left is replayed before any file is listed. */
	int result = journal_prepare_folder(backup->session, inside);

	if (result < 0)
		return result;
	int fd = rights_open(backup->pool, path, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		return fail_errno(fd, "cannot open %s", path);
	folder.listing = fdopendir(fd);
	if (!folder.listing) {
		close(fd);
		return fail_errno(-ENOMEM, "cannot list %s", path);
	}
	result = run(&folder);
	closedir(folder.listing);
	/* The copies are good whether or not their sources can be stored. */
	for (size_t i = 0; i < folder.count; i++)
		if (folder.items[i].file)
			(void)close_for_good(folder.items[i].file);
	for (size_t i = 0; result < 0 && i < folder.count; i++)
		(void)unlinkat(to, staged_path(&folder.items[i]).text, 0);
	if (result < 0)
		(void)unlinkat(to, STAGE, AT_REMOVEDIR);
	free(folder.items);
	return result;
}
