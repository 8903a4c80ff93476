/* The attachments to pools that a process's connections share. unix_mutex() guards them. */
#include "attachment.h"

#include <stdlib.h>
#include <string.h>

/* This defines the pointer to SQLite's functions, which all the VFS's files use. */
SQLITE_EXTENSION_INIT1

static struct attachment *attachments; /* Guarded by unix_mutex(). */

sqlite3_mutex *unix_mutex(void)
{
	return sqlite3_mutex_alloc(SQLITE_MUTEX_STATIC_VFS1);
}

int cannot_open(const char *path, const char *cause)
{
	sqlite3_log(SQLITE_CANTOPEN, "bufpool: %s (opening %s)", cause, path);
	return SQLITE_CANTOPEN;
}

/*
 * Returns the name of a database's pool, or NULL. ATTACH and VACUUM INTO inherit the VFS but not
 * the name, so they fall back on the process's only attachment.
 */
static const char *pool_name(const char *path)
{
	const char *name = sqlite3_uri_parameter(path, "pool");

	if (!name)
		name = secure_getenv("BUFPOOL_NAME");
	if (!name && attachments && !attachments->next && !sqlite3_uri_parameter(path, "vfs"))
		name = attachments->name;
	return name;
}

int attachment_get(const char *path, struct attachment **result)
{
	const char *name = pool_name(path);
	struct attachment *attachment = attachments;

	if (!name)
		return cannot_open(
			path, "no pool is named: add pool=NAME to the URI, or set BUFPOOL_NAME");
	while (attachment && strcmp(attachment->name, name) != 0)
		attachment = attachment->next;
	if (!attachment) {
		size_t size = strlen(name) + 1;

		attachment = calloc(1, sizeof(*attachment) + size);
		if (!attachment)
			return SQLITE_NOMEM;
		if (bp_attach(name, &attachment->pool) < 0) {
			free(attachment);
			return cannot_open(path, bp_errmsg());
		}
		attachment->name = memcpy(attachment + 1, name, size);
		attachment->next = attachments;
		attachments = attachment;
	}
	attachment->users++;
	*result = attachment;
	return SQLITE_OK;
}

void attachment_put(struct attachment *attachment)
{
	struct attachment **link = &attachments;

	if (--attachment->users > 0)
		return;
	while (*link != attachment)
		link = &(*link)->next;
	*link = attachment->next;
	bp_detach(attachment->pool);
	free(attachment);
}
