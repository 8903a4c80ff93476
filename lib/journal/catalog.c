/* The files that a journal's ops are to be replayed into, under their last names. */
#include "lib/journal/catalog.h"

#include "lib/base/error.h"
#include "shm/base/primitives.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns the index of the first member whose id is at least `id`. */
static uint32_t place_of(const struct catalog *catalog, uint32_t id)
{
	uint32_t low = 0;

	for (uint32_t high = catalog->count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (catalog->members[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct member *catalog_find(const struct catalog *catalog, uint32_t id)
{
	uint32_t at = place_of(catalog, id);

	return at < catalog->count && catalog->members[at].id == id ? &catalog->members[at] : NULL;
}

struct member *catalog_find_name(const struct catalog *catalog, const char *name)
{
	for (uint32_t i = 0; i < catalog->count; i++)
		if (strcmp(catalog->members[i].name, name) == 0)
			return &catalog->members[i];
	return NULL;
}

static struct member *insert(struct catalog *catalog, uint32_t id)
{
	if (catalog->count == catalog->capacity) {
		uint32_t capacity = 2 * catalog->capacity + 8;
		struct member *larger =
			catalog->count < MAX_FILES
				? reallocarray(catalog->members, capacity, sizeof(*larger))
				: NULL;

		if (!larger)
			return NULL;
		catalog->members = larger;
		catalog->capacity = capacity;
	}
	struct member *member = &catalog->members[place_of(catalog, id)];

	memmove(member + 1, member,
		(size_t)(catalog->members + catalog->count++ - member) * sizeof(*member));
	return member;
}

static void remove_member(struct catalog *catalog, struct member *member)
{
	if (member)
		memmove(member, member + 1,
			(size_t)(catalog->members + --catalog->count - member) * sizeof(*member));
}

void catalog_settle(struct catalog *catalog, bool happened)
{
	if (happened && *catalog->from && strcmp(catalog->from, catalog->to) != 0) {
		remove_member(catalog, catalog_find_name(catalog, *catalog->to ? catalog->to
									       : catalog->from));

		struct member *moved =
			*catalog->to ? catalog_find_name(catalog, catalog->from) : NULL;

		if (moved)
			memcpy(moved->name, catalog->to, sizeof(moved->name));
	}
	*catalog->from = '\0';
}

static void copy_name(char *to, const char *from, size_t length)
{
	memcpy(to, from, length);
	to[length] = '\0';
}

static int visit(const struct op *op, void *arg)
{
	struct catalog *catalog = arg;

	if (op->type == OP_WRITE || op->type == OP_ZERO)
		return 0;
	struct member *member = catalog_find(catalog, op->id);

	/* An epoch may cut a member before it declares it, and a replay repeats that cut too. */
	if (!member && (op->type == OP_FILE || op->type == OP_CUT)) {
		if (!(member = insert(catalog, op->id)))
			return fail_errno(-ENOMEM, "cannot list a journal's files");
		*member = (struct member){.id = op->id, .fd = -1, .shortest = op->offset};
	}
	if (op->type == OP_FILE) {
		member->length = op->offset;
		member->shortest = least(member->shortest, op->offset);
		member->identity = identity_decode(op->bytes);
		copy_name(member->name, op->bytes + OP_IDENTITY, op->length - OP_IDENTITY);
	} else if (op->type == OP_TIME) {
		if (member && !member->mtime_ns)
			member->mtime_ns = get_le64(op->bytes);
	} else if (op->type == OP_MOVE) {
		size_t from = strlen(op->bytes);

		copy_name(catalog->from, op->bytes, from);
		copy_name(catalog->to, op->bytes + from + 1, op->length - from - 1);
	} else if (op->type == OP_OUTCOME) {
		catalog_settle(catalog, op->offset == 1);
	} else if (op->type == OP_DROP) {
		remove_member(catalog, member);
	} else if (member && (op->type == OP_CUT || op->offset > member->length)) {
		member->length = op->offset;
		member->shortest = least(member->shortest, op->offset);
	}
	return 0;
}

int catalog_read(struct catalog *catalog, struct reader *reader)
{
	int err = reader_visit(reader, visit, catalog);
	uint32_t declared = 0;

	/* A file that was cut but never declared has no name, and is no member. */
	for (uint32_t i = 0; i < catalog->count; i++)
		if (*catalog->members[i].name)
			catalog->members[declared++] = catalog->members[i];
	catalog->count = declared;
	return err;
}

void catalog_free(struct catalog *catalog)
{
	free(catalog->members);
}
