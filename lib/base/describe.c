/* Error messages that name a file, a page or the thread that is in the way. */
#include "lib/base/describe.h"

#include "lib/base/error.h"
#include "shm/lock/filetable.h"

#include <inttypes.h>
#include <stdio.h>

void error_set_file(const struct segment *seg, int err, const char *what, uint32_t file)
{
	error_set_errno(err, "%s %s", what, path_of(seg, file).text);
}

void error_set_wait(const struct session *session, int err, const char *what, uint32_t file)
{
	const struct thread *thread = &session->thread;
	struct path path = {""};
	char holder[48] = "another thread";

	if (file)
		file_path(thread->seg, file, path.text);
	if (thread->blocker)
		(void)snprintf(holder, sizeof(holder), "process %d",
			       PEEK(thread->seg->slots[thread->blocker].pid));

	if (err == -EDEADLK && (!thread->blocker || thread->blocker == thread->id))
		error_set("this thread would wait for itself for %s%s; put its pages first", what,
			  path.text);
	else if (err == -EDEADLK)
		error_set("deadlock with %s over %s%s; let go of the pages held and try again",
			  holder, what, path.text);
	else if (err == -ETIMEDOUT)
		error_set("timed out waiting for %s%s, held by %s", what, path.text, holder);
	else if (err == -EAGAIN)
		error_set("%s%s is held by %s", what, path.text, holder);
	else
		error_set_errno(err, "cannot lock %s%s", what, path.text);
}

void error_set_page(const struct session *session, int err, uint64_t tag)
{
	char what[48];

	(void)snprintf(what, sizeof(what), "page %" PRIu64 " of ", tag_page(tag));
	error_set_wait(session, err, what, tag_file(tag));
}

void error_set_io(const struct segment *seg, int err, const char *what, uint32_t file)
{
	if (err == -ESTALE && atomic_load(&seg->files[file].doubtful))
		error_set("%s %s: its modification time changed while nobody had it open, and its "
			  "length did not; changed pages that wait for it: %u. If it was only "
			  "touched, `bufctl keep` writes them; if it was restored or rewritten, "
			  "`bufctl discard` drops them",
			  what, path_of(seg, file).text,
			  atomic_load(&seg->files[file].dirty_count));
	else if (err == -ESTALE && atomic_load(&seg->files[file].name) != NAME_LINKED)
		error_set("%s %s: it was unlinked, and those who have it open are out of reach",
			  what, path_of(seg, file).text);
	else if (err == -ESTALE)
		error_set(
			"%s %s: it was moved, removed, replaced or changed behind the pool's back, "
			"or this process lacks its mount; "
			"put it back, or close it and see `bufctl discard`",
			what, path_of(seg, file).text);
	else if (err == -EBUSY)
		error_set("%s %s: it is open in another pool", what, path_of(seg, file).text);
	else
		error_set_file(seg, err, what, file);
}

int fail_past_end(const bp_file *file, uint64_t number)
{
	return fail(-ENXIO, "page %" PRIu64 " is past the end of %s", number,
		    path_of(&file->pool->seg, file->id).text);
}
