/* Finds which of the pool's files a user's path means. */
#include "files.h"

#include <string.h>
#include <sys/stat.h>

struct search {
	const char *path;
	struct stat st;
	bool exists;
	uint64_t found;
	bool in_use;
	enum file_kind kind;
};

/* An unlinked file keeps its old path, and matches only if no other file has taken that path. */
static int match_file(const struct bp_file_info *file, void *arg)
{
	struct search *search = arg;
	struct stat st;
	bool same = strcmp(file->path, search->path) == 0;

	/* A stat() of others' paths could hang, so only those with the same name get one. */
	if (!same && search->exists && strcmp(basename(file->path), basename(search->path)) == 0)
		same = stat(file->path, &st) == 0 && same_file(&st, &search->st);
	if (!same)
		return 0;
	search->found = file->id;
	search->in_use = !file->unlinked && (file->open || file->dirty);
	if (strcmp(basename(file->path), JOURNAL_NAME) == 0)
		search->kind = FILE_IS_JOURNAL;
	else
		search->kind = file->flags & BP_DURABLE && !file->unlinked ? FILE_IS_DURABLE
									   : FILE_IS_PLAIN;
	return !file->unlinked;
}

static int search_files(bp_pool *pool, const char *path, struct search *search)
{
	char *real = realpath(path, NULL);

	*search = (struct search){.path = real ? real : path};
	search->exists = stat(path, &search->st) == 0;

	int status = cli_status(bp_files(pool, match_file, search));

	search->path = NULL;
	free(real);
	return status;
}

int find_file(const struct request *request, const char *path, uint64_t *id)
{
	struct search search;
	int status = search_files(request->pool, path, &search);

	*id = search.found;
	if (status == EXIT_SUCCESS && !search.found)
		return cli_error("'%s' %s; 'bufctl files' lists the pool's files", path,
				 search.exists ? "is not in the pool" : "does not exist");
	return status;
}

int find_file_kind(const struct request *request, const char *path, enum file_kind *kind)
{
	struct search search;
	int status = search_files(request->pool, path, &search);

	*kind = search.kind;
	return status;
}

int check_unused(const struct request *request, const char *path)
{
	struct search search;
	int status = search_files(request->pool, path, &search);

	if (status == EXIT_SUCCESS && search.exists && search.in_use)
		return cli_error("'%s' is a data file in use in pool %s; name another file", path,
				 request->name);
	return status;
}
