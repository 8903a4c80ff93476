/*
 * Saving the list of cached pages.
 *
 * No lock is taken. The new list replaces the old by a rename, so a death leaves one of them whole.
 */
#include "lib/admin/cached.h"
#include "lib/base/error.h"
#include "lib/os/bytes.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "lib/store/folder_sync.h"
#include "shm/base/cancel.h"
#include "shm/base/random.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEFT_OUT UINT32_MAX

struct draft {
	struct list_header header;
	struct list_file *files;
	struct list_page *pages;
	uint64_t path_bytes;
	uint32_t top; /* The last entry of the pool's table. */
	struct {
		uint64_t generation; /* The entry's, before the pages were collected. */
		/* The file's index in the list plus 1, or LEFT_OUT; 0 until a page of it is met. */
		uint32_t list_index;
	} * entries;
};

static int draft_file(struct draft *draft, const struct segment *seg, uint32_t file)
{
	const struct file_entry *entry = &seg->files[file];
	struct path path = path_of(seg, file);
	struct list_file *listed = &draft->files[draft->header.files];

	listed->flags = atomic_load(&entry->flags);
	draft->entries[file].list_index = LEFT_OUT;
	/* If the entry has been reused meanwhile, the pages may be another file's. */
	if (atomic_load(&entry->name) != NAME_LINKED || path.text[0] != '/' ||
	    atomic_load(&entry->generation) != draft->entries[file].generation ||
	    draft->path_bytes + strlen(path.text) > LIST_MAX_PATH_BYTES)
		return 0;
	listed->path = strdup(path.text);
	if (!listed->path)
		return -ENOMEM;
	draft->path_bytes += strlen(path.text);
	draft->entries[file].list_index = ++draft->header.files;
	return 0;
}

static int draft_pool(struct draft *draft, const struct segment *seg)
{
	draft->header.page_size = seg->geometry.page_size;
	draft->top = file_top(seg);
	draft->entries = calloc(draft->top + 1, sizeof(*draft->entries));
	draft->files = calloc(draft->top + 1, sizeof(*draft->files));
	if (!draft->entries || !draft->files)
		return -ENOMEM;
	for (uint32_t file = 1; file <= draft->top; file++)
		draft->entries[file].generation = atomic_load(&seg->files[file].generation);

	int64_t found = cached_pages(seg, &draft->pages);

	for (int64_t i = 0; i < found; i++) {
		struct list_page page = draft->pages[i];

		if (page.file > draft->top)
			continue;
		if (!draft->entries[page.file].list_index && draft_file(draft, seg, page.file) < 0)
			return -ENOMEM;
		if (draft->entries[page.file].list_index == LEFT_OUT)
			continue;
		page.file = draft->entries[page.file].list_index - 1;
		draft->pages[draft->header.pages++] = page;
	}
	return found < 0 ? (int)found : 0;
}

static void draft_free(struct draft *draft)
{
	for (uint32_t i = 0; i < draft->header.files; i++)
		free(draft->files[i].path);
	free(draft->files);
	free(draft->pages);
	free(draft->entries);
}

struct destination {
	char path[PATH_MAX]; /* Absolute, and past any symbolic link. */
	mode_t mode;
};

static int find_destination(bp_pool *pool, const char *path, struct destination *destination)
{
	struct inode_state state;
	int fd = inode_look_regular(pool, path, &state);
	int err;

	if (fd < 0 && fd != -ENOENT)
		return fd;
	if (fd < 0) {
		destination->mode = 0600;
		err = *path ? folder_resolve(pool, path, destination->path) : fd;
	} else {
		destination->mode = state.mode & 0666;
		err = inode_path(fd, destination->path);
		close(fd);
		/*
		 * Prewarm and evict take a data file, so a user may easily name one here by
		 * mistake.
		 */
		if (file_find(&pool->seg, &state.identity))
			return fail(-EEXIST, "%s is a data file of pool %s, not a page list", path,
				    pool->name);
	}
	return err < 0 ? fail_errno(err, "cannot save to %s", path) : 0;
}

static int write_durably(int fd, mode_t mode, const char *bytes, size_t length)
{
	if (length > file_size_limit())
		return -EFBIG;
	/* Some file systems have no modes. */
	if (fchmod(fd, mode) < 0 && errno != EPERM && errno != EOPNOTSUPP)
		return last_error();
	int err = bytes_write(fd, bytes, length, 0);

	return err < 0 ? err : errno_or(fsync(fd));
}

/*
 * Replaces the target atomically. With O_TMPFILE the new file gets a name only when it is whole, so
 * that a death leaves no partial file.
 */
static int replace_file(bp_pool *pool, const struct destination *destination, const char *bytes,
			size_t length)
{
	int folder_length = (int)(strrchr(destination->path, '/') - destination->path) + 1;
	char temporary[PATH_MAX + 32];

	(void)snprintf(temporary, sizeof(temporary), "%.*s", folder_length, destination->path);

	int fd = rights_open(pool, temporary, O_WRONLY | O_TMPFILE);
	bool named = lacks_tmpfile(fd);

	(void)snprintf(temporary + folder_length, 32, ".bufpool-%016" PRIx64, random_word());
	if (named)
		fd = rights_open(pool, temporary, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return fd;
	int err = write_durably(fd, destination->mode, bytes, length);

	if (err == 0 && !named) {
		err = rights_link(pool, fd, temporary);
		named = err == 0;
	}
	close(fd);
	if (err == 0)
		err = rights_rename(pool, temporary, destination->path);
	if (err < 0 && named)
		(void)rights_unlink(pool, temporary);
	struct session *session;

	if (err == 0)
		err = session_enter(pool, &session);
	if (err == 0)
		err = folder_sync_path(session, destination->path);
	return err > 0 ? -err : err;
}

int64_t bp_save(bp_pool *pool, const char *path)
{
	NO_CANCEL();
	struct draft draft = {0};
	struct destination destination;
	char *stored = NULL;

	if (!pool || !path)
		return fail_null();
	int64_t result = find_destination(pool, path, &destination);

	if (result < 0)
		return result;
	result = draft_pool(&draft, &pool->seg);
	if (result == 0)
		result = list_encode(&draft.header, draft.files, draft.pages, &stored);
	draft_free(&draft);
	if (result >= 0)
		result = replace_file(pool, &destination, stored, (size_t)result);
	free(stored);
	return result < 0 ? fail_errno((int)result, "cannot save to %s", path)
			  : (int64_t)draft.header.pages;
}
