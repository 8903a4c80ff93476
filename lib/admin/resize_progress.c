/* Reporting a resize's progress to its caller. */
#include "lib/admin/resize_progress.h"

#include "lib/base/error.h"
#include "shm/lock/filetable.h"

int resize_report(const struct resize *resize, uint64_t done, uint64_t total, uint64_t held_tag)
{
	const struct thread *thread = &resize->session->thread;
	struct bp_resize_progress progress = {.done = done, .total = total};
	char path[PATH_MAX];

	if (!resize->progress)
		return 0;
	if (held_tag) {
		file_path(thread->seg, tag_file(held_tag), path);
		progress.held_path = path;
		progress.held_page = tag_page(held_tag);
		progress.holder_pid =
			thread->blocker ? PEEK(thread->seg->slots[thread->blocker].pid) : 0;
	}
	if (resize->progress(&progress, resize->arg) == 0)
		return 0;
	return fail(-ECANCELED, "the resize was cancelled, and the pool keeps its size");
}
