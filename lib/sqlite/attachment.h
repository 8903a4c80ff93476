/* The attachments to pools that a process's connections share. */
#ifndef LIB_SQLITE_ATTACHMENT_H
#define LIB_SQLITE_ATTACHMENT_H

#include "vfs.h"

struct attachment {
	bp_pool *pool;
	char *name;
	int users;
	struct attachment *next;
};

/*
 * Returns the mutex that guards the attachments. The unix VFS takes it in each open, so while the
 * library decides under it whether it may close an fd, no other thread opens and locks the file.
 */
sqlite3_mutex *unix_mutex(void);

/* Logs why a database cannot be opened, and returns SQLITE_CANTOPEN. */
int cannot_open(const char *path, const char *cause);

/* Finds or makes a database's attachment. The caller holds unix_mutex(). Returns an SQLite code. */
int attachment_get(const char *path, struct attachment **result);
/* Detaches from the pool if this was its last user. The caller holds unix_mutex(). */
void attachment_put(struct attachment *attachment);

#endif
