/* The bytes of a journal's file. All numbers are little-endian. */
#include "lib/journal/format.h"

#include "lib/base/checksum.h"

#include <errno.h>
#include <limits.h>

#define LONGEST_FILE (UINT64_C(1) << 60)
#define HEADER_BYTES 72 /* Before its checksum. */

static const char magic[16] = "bufpool journal\n";

static bool is_name(const char *name, size_t length)
{
	return length > 0 && length <= NAME_MAX && !memchr(name, '/', length) &&
	       !memchr(name, 0, length) && (length > 2 || strncmp(name, "..", length) != 0) &&
	       (length != strlen(JOURNAL_NAME) || memcmp(name, JOURNAL_NAME, length) != 0);
}

static bool is_move(const struct op *op)
{
	size_t from = strnlen(op->bytes, op->length);

	return from < op->length && is_name(op->bytes, from) &&
	       (from + 1 == op->length || is_name(op->bytes + from + 1, op->length - from - 1));
}

static bool op_is_valid(const struct op *op)
{
	switch (op->type) {
	case OP_WRITE:
	case OP_ZERO:
		return op->length <= MAX_PAGE_SIZE;
	case OP_GROW:
	case OP_CUT:
	case OP_DROP:
	case OP_OUTCOME:
		return op->length == 0;
	case OP_FILE:
		return op->length > OP_IDENTITY &&
		       is_name(op->bytes + OP_IDENTITY, op->length - OP_IDENTITY);
	case OP_TIME:
		return op->length == sizeof(uint64_t);
	case OP_MOVE:
		return is_move(op);
	default:
		return false;
	}
}

size_t op_decode(const char *from, size_t left, struct op *op)
{
	if (left < OP_HEAD)
		return 0;
	uint64_t word = get_le64(from);

	*op = (struct op){word & 0xff, (uint32_t)(word >> 32), get_le64(from + 8),
			  (uint32_t)word >> 8, from + OP_HEAD};

	size_t size = OP_HEAD + (op->type == OP_ZERO ? 0 : op->length);

	return size <= left && op->offset <= LONGEST_FILE && op_is_valid(op) ? size : 0;
}

void identity_encode(char *to, const struct file_identity *identity)
{
	put_le64(to, identity->inode);
	put_le64(to + 8, identity->birth_ns);
	put_le64(to + 16, identity->handle_hash);
}

struct file_identity identity_decode(const char *from)
{
	return (struct file_identity){0, get_le64(from), get_le64(from + 8), get_le64(from + 16)};
}

void header_encode(char *to, const struct journal_header *header)
{
	memset(to, 0, JOURNAL_SECTOR);
	memcpy(to, magic, sizeof(magic));
	put_le64(to + 16, JOURNAL_VERSION);
	put_le64(to + 24, header->salt);
	put_le64(to + 32, header->epoch);
	put_le64(to + 40, header->position);
	identity_encode(to + 48, &header->identity);
	put_le64(to + HEADER_BYTES, checksum_bytes(to, HEADER_BYTES, 0));
}

int header_decode(const char *from, struct journal_header *header)
{
	if (memcmp(from, magic, sizeof(magic)) != 0)
		return -ENOEXEC;
	if (get_le64(from + 16) != JOURNAL_VERSION)
		return -EPROTO;
	if (get_le64(from + HEADER_BYTES) != checksum_bytes(from, HEADER_BYTES, 0))
		return -EBADMSG;
	*header = (struct journal_header){get_le64(from + 24), get_le64(from + 32),
					  get_le64(from + 40), identity_decode(from + 48)};
	return 0;
}

void frame_encode(char *to, uint64_t salt, const struct frame *frame)
{
	put_le64(to, salt);
	put_le64(to + 8, frame->epoch);
	put_le64(to + 16, frame->position);
	put_le64(to + 24, frame->synced);
	put_le64(to + 32, frame->length);
	put_le64(to + 40, checksum_bytes(to + FRAME_HEAD, frame->length, salt));
	put_le64(to + 48, checksum_bytes(to, 48, 0));
	memset(to + FRAME_HEAD + frame->length, 0,
	       frame_size(frame->length) - FRAME_HEAD - frame->length);
}

bool frame_decode(const char *from, uint64_t salt, struct frame *frame)
{
	if (get_le64(from) != salt || get_le64(from + 48) != checksum_bytes(from, 48, 0) ||
	    get_le64(from + 32) == 0 || get_le64(from + 32) > LONGEST_FRAME_BODY)
		return false;
	*frame = (struct frame){get_le64(from + 8), get_le64(from + 16), get_le64(from + 24),
				(uint32_t)get_le64(from + 32), get_le64(from + 40)};
	return true;
}

bool frame_body_is_valid(const char *body, uint64_t salt, const struct frame *frame)
{
	return checksum_bytes(body, frame->length, salt) == frame->body_sum;
}
