/* Finding the caller's own mistakes, under BUFPOOL_CHECK. All of this is private to a thread. */
#include "lib/page/misuse.h"

#include "lib/base/error.h"
#include "shm/lock/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NO_OFFSET UINT32_MAX

static struct copies *copies_of(struct session *session)
{
	if (!session->copies) {
		struct copies *copies = calloc(1, sizeof(*copies));
		void *space = copies ? mmap(NULL, COPY_SPACE, PROT_NONE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
				     : MAP_FAILED;

		if (space == MAP_FAILED) {
			free(copies);
			return NULL;
		}
		copies->space = space;
		session->copies = copies;
	}
	return session->copies;
}

static bool is_in_use(const struct copies *copies, const char *data)
{
	for (uint32_t hold = 0; hold < CALLER_HOLDS; hold++)
		if (copies->of[hold].data == data)
			return true;
	return false;
}

static size_t page_size_of(const struct session *session)
{
	return session->thread.seg->geometry.page_size;
}

static char *buffer_of(struct session *session, uint32_t hold)
{
	return buffer_data(session->thread.seg, held_buffer(&session->thread, hold));
}

int misuse_begin(struct session *session, uint32_t hold)
{
	struct copies *copies = copies_of(session);
	char *data = NULL;

	/* Addresses are used in turn, so that a stale pointer faults for as long as possible. */
	while (copies && (!data || is_in_use(copies, data)))
		data = copies->space + copies->turn++ * COPY_STRIDE % COPY_SPACE;
	if (!data || mprotect(data, page_size_of(session), PROT_READ | PROT_WRITE) < 0)
		return fail_errno(-ENOMEM, "cannot get memory for BUFPOOL_CHECK");
	copies->of[hold].data = data;
	return 0;
}

void *misuse_show(struct session *session, uint32_t hold)
{
	struct page_copy *copy = &session->copies->of[hold];

	(void)mprotect(copy->data, page_size_of(session),
		       session->held[hold].mode == BP_PIN ? PROT_NONE : PROT_READ | PROT_WRITE);
	if (session->held[hold].mode != BP_PIN)
		memcpy(copy->data, buffer_of(session, hold), page_size_of(session));
	memset(copy->allowed, 0, page_size_of(session) / 8);
	copy->early_store = NO_OFFSET;
	return copy->data;
}

static bool is_allowed(const struct page_copy *copy, size_t at)
{
	return copy->allowed[at / 8] >> at % 8 & 1;
}

/* Returns the first offset in the range at which the copy differs without leave, or NO_OFFSET. */
static uint32_t first_stray(const struct page_copy *copy, const char *buffer, size_t offset,
			    size_t length)
{
	if (memcmp(copy->data + offset, buffer + offset, length) == 0)
		return NO_OFFSET;
	for (size_t at = offset; at < offset + length; at++)
		if (copy->data[at] != buffer[at] && !is_allowed(copy, at))
			return (uint32_t)at;
	return NO_OFFSET;
}

void misuse_allow(struct session *session, uint32_t hold, size_t offset, size_t length)
{
	struct page_copy *copy = &session->copies->of[hold];

	if (copy->early_store == NO_OFFSET)
		copy->early_store = first_stray(copy, buffer_of(session, hold), offset, length);
	for (size_t at = offset; at < offset + length; at++)
		copy->allowed[at / 8] |= (uint8_t)(1U << at % 8);
}

int misuse_find(struct session *session, uint32_t hold)
{
	struct segment *seg = session->thread.seg;
	const struct page_copy *copy = &session->copies->of[hold];
	const struct held *held = &session->held[hold];

	if (held->mode != BP_READ && held->mode != BP_EDIT)
		return 0;
	bool early = copy->early_store != NO_OFFSET;
	uint32_t offset =
		early ? copy->early_store
		      : first_stray(copy, buffer_of(session, hold), 0, page_size_of(session));

	if (offset == NO_OFFSET)
		return 0;
	uint64_t tag = PEEK(held->buffer->tag);
	struct event event = event_begin(seg, EVENT_MISUSE, session->thread.id);

	event.value = offset;
	event.error = EFAULT;
	event.serious = true;
	event_set_page(seg, &event, tag_file(tag), tag_page(tag));
	event_end(seg, &event);
	return fail(-EFAULT, "BUFPOOL_CHECK: a store at offset %u of page %" PRIu64 " of %s %s",
		    offset, tag_page(tag), path_of(seg, tag_file(tag)).text,
		    held->mode == BP_READ ? "was made under BP_READ"
		    : early		  ? "came before its bp_edit()"
					  : "lies outside the ranges given to bp_edit()");
}

void misuse_apply(struct session *session, uint32_t hold)
{
	if (session->held[hold].changing)
		memcpy(buffer_of(session, hold), session->copies->of[hold].data,
		       page_size_of(session));
}

void misuse_end(struct session *session, uint32_t hold)
{
	struct page_copy *copy = &session->copies->of[hold];

	/* A new mapping also gives the memory back, even under mlockall(). */
	(void)mmap(copy->data, page_size_of(session), PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
	copy->data = NULL;
}
