/* The bytes of a journal's file, as bufpool-formats(5) gives them. */
#ifndef LIB_JOURNAL_FORMAT_H
#define LIB_JOURNAL_FORMAT_H

#include "shm/base/parts.h"

#include <endian.h>
#include <string.h>

#define JOURNAL_NAME "bufpool.journal"
#define JOURNAL_VERSION 1

enum {
	JOURNAL_SECTOR = 512, /* The header and each frame begin on a sector of their own. */
	JOURNAL_START = 4096,
	JOURNAL_BLOCK = 65536, /* The two streams take turns in blocks of this size. */
	FRAME_HEAD = 56,
	LONGEST_FRAME_BODY = JOURNAL_RING_PAGES * MAX_PAGE_SIZE,
	OP_HEAD = 16,
	OP_IDENTITY = 24, /* The bytes of an OP_FILE before its name. */
};

struct journal_header {
	uint64_t salt;
	uint64_t epoch;		       /* Replay begins with this epoch, */
	uint64_t position;	       /* whose first frame has this position. */
	struct file_identity identity; /* The journal's own, without a device. */
};

struct frame {
	uint64_t epoch;
	uint64_t position; /* Of its first op. */
	uint64_t synced;   /* All before this position was on stable storage when it was written. */
	uint32_t length;   /* Of the body. */
	uint64_t body_sum;
};

enum op_type {
	OP_WRITE = 1, /* The bytes go to `offset`. */
	OP_ZERO,      /* `length` bytes at `offset` become zeros. It has no bytes. */
	OP_GROW,      /* The file is at least `offset` long. */
	OP_CUT,	      /* The file ends at `offset`. */
	OP_FILE,    /* `id` is a member, with the bytes' identity and name, and ends at `offset`. */
	OP_DROP,    /* `id` is stored or gone, and no op of it is to be replayed. */
	OP_MOVE,    /* A name is about to change: the old, a zero, and the new unless unlinked. */
	OP_OUTCOME, /* The last OP_MOVE has happened if `offset` is 1, and otherwise has not. */
	OP_TIME,    /* The bytes are a time that the member's stored one has reached. */
};

struct op {
	enum op_type type;
	uint32_t id;
	uint64_t offset;
	uint32_t length;
	const char *bytes;
};

static inline void put_le64(char *to, uint64_t value)
{
	value = htole64(value);
	memcpy(to, &value, sizeof(value));
}

static inline uint64_t get_le64(const char *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return le64toh(value);
}

/* Writes the op, and returns where it ends. */
static inline char *op_encode(char *to, const struct op *op)
{
	put_le64(to, op->type | (uint64_t)op->length << 8 | (uint64_t)op->id << 32);
	put_le64(to + 8, op->offset);
	if (!op->bytes)
		return to + OP_HEAD;
	memcpy(to + OP_HEAD, op->bytes, op->length);
	return to + OP_HEAD + op->length;
}

/* Reads an op. Returns its size, or 0 if what is `left` begins with no valid one. */
size_t op_decode(const char *from, size_t left, struct op *op);
void identity_encode(char *to, const struct file_identity *identity);
struct file_identity identity_decode(const char *from);

/* Each of these works on one sector. */
void header_encode(char *to, const struct journal_header *header);
/* Returns 0, -ENOEXEC for another kind of file, -EPROTO for another version, or -EBADMSG. */
int header_decode(const char *from, struct journal_header *header);

/* Returns the bytes that a frame takes in its stream. */
static inline uint64_t frame_size(uint64_t body)
{
	return round_up(FRAME_HEAD + body, JOURNAL_SECTOR);
}

/* Writes the head and the padding around a body that is in place. */
void frame_encode(char *to, uint64_t salt, const struct frame *frame);
/* Returns whether FRAME_HEAD bytes are the head of a frame of this journal. */
bool frame_decode(const char *from, uint64_t salt, struct frame *frame);
bool frame_body_is_valid(const char *body, uint64_t salt, const struct frame *frame);

#endif
