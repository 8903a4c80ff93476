/* The file format of a saved page list, which bufpool-formats(5) describes. */
#include "lib/admin/pagelist.h"

#include "bufpool.h"
#include "lib/base/error.h"
#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#include <inttypes.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "bufpages"
#define LIST_VERSION 1
#define FRAME_MAGIC "\x04\x22\x4d\x18"
#define FRAME_HAS_CHECKSUM 0x04 /* In the byte after the magic. */
#define NUMBER_BITS 44
#define PAGES_PER_BYTE 4 /* An upper bound: distinct pages compress only so far. */

enum {
	MAGIC_BYTES = 8,
	HEADER_BYTES = 28,
	FILE_BYTES = 4, /* A file's record, without its path. */
	PAGE_BYTES = 8,
	CHUNK_BYTES = 65536,
};

/* The open flags that a list stores. A flag's index here is its bit in the list. */
static const unsigned stored_flags[] = {BP_DIRECT, BP_CHECKSUM, BP_WRITE_THROUGH};
#define STORED_FLAGS (sizeof(stored_flags) / sizeof(*stored_flags))

static char *put_number(char *at, uint64_t value, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		*at++ = (char)(value >> 8 * i);
	return at;
}

static uint64_t get_number(const char *at, size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes; i++)
		value |= (uint64_t)(unsigned char)at[i] << 8 * i;
	return value;
}

static void put_content(char *at, const struct list_header *header, const struct list_file *files,
			const struct list_page *pages)
{
	at = mempcpy(at, MAGIC, MAGIC_BYTES);
	at = put_number(at, LIST_VERSION, 4);
	at = put_number(at, header->page_size, 4);
	at = put_number(at, header->files, 4);
	at = put_number(at, header->pages, 8);
	for (uint32_t i = 0; i < header->files; i++) {
		size_t length = strlen(files[i].path);
		unsigned bits = 0;

		for (size_t bit = 0; bit < STORED_FLAGS; bit++)
			bits |= files[i].flags & stored_flags[bit] ? 1U << bit : 0;
		at = put_number(at, bits, 2);
		at = put_number(at, length, 2);
		at = mempcpy(at, files[i].path, length);
	}
	for (uint64_t i = 0; i < header->pages; i++)
		at = put_number(at, (uint64_t)pages[i].file << NUMBER_BITS | pages[i].number,
				PAGE_BYTES);
}

int64_t list_encode(const struct list_header *header, const struct list_file *files,
		    const struct list_page *pages, char **stored)
{
	const LZ4F_preferences_t preferences = {
		.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
	};
	size_t length = HEADER_BYTES + header->pages * PAGE_BYTES;

	for (uint32_t i = 0; i < header->files; i++)
		length += FILE_BYTES + strlen(files[i].path);

	size_t capacity = LZ4F_compressFrameBound(length, &preferences);
	char *content = malloc(length);
	char *frame = content ? malloc(capacity) : NULL;

	if (frame) {
		put_content(content, header, files, pages);
		length = LZ4F_compressFrame(frame, capacity, content, length, &preferences);
	}
	free(content);
	if (!frame || LZ4F_isError(length)) {
		free(frame);
		return -ENOMEM;
	}
	*stored = frame;
	return (int64_t)length;
}

struct chunk {
	size_t at;
	size_t end;
	char bytes[CHUNK_BYTES];
};

struct reader {
	int fd;
	const char *name;
	uint64_t size;	 /* The file's length. */
	uint64_t offset; /* The file's first byte that has not been read into `stored`. */
	LZ4F_dctx *context;
	bool frame_ended; /* The LZ4 frame has ended, and its checksum was right. */
	struct chunk stored;
	struct chunk content;
};

static int damaged(const struct reader *reader, const char *how)
{
	return fail(-EBADMSG, "the page list %s is damaged: %s", reader->name, how);
}

static int not_a_list(const struct reader *reader)
{
	return fail(-EBADMSG, "%s is not a page list; `bufctl save` writes one", reader->name);
}

static int read_stored(struct reader *reader)
{
	ssize_t got;

	do
		got = pread(reader->fd, reader->stored.bytes, CHUNK_BYTES, (off_t)reader->offset);
	while (got < 0 && errno == EINTR);
	if (got < 0) {
		int err = last_error();

		return fail_errno(err, "cannot read %s", reader->name);
	}
	reader->offset += (uint64_t)got;
	reader->stored.at = 0;
	reader->stored.end = (size_t)got;
	return 0;
}

/* Decompresses more if `content` is empty. It stays empty only at the end of the frame. */
static int refill(struct reader *reader)
{
	struct chunk *stored = &reader->stored;

	while (reader->content.at == reader->content.end && !reader->frame_ended) {
		int err = stored->at == stored->end ? read_stored(reader) : 0;

		if (err < 0)
			return err;
		size_t taken = stored->end - stored->at;
		size_t made = CHUNK_BYTES;
		size_t result = LZ4F_decompress(reader->context, reader->content.bytes, &made,
						stored->bytes + stored->at, &taken, NULL);

		if (LZ4F_isError(result) && strstr(LZ4F_getErrorName(result), "allocation"))
			return fail_errno(-ENOMEM, "cannot read %s", reader->name);
		if (LZ4F_isError(result))
			return fail(-EBADMSG, "the page list %s is damaged: LZ4 reports %s",
				    reader->name, LZ4F_getErrorName(result));
		reader->frame_ended = result == 0;
		if (!taken && !made && !reader->frame_ended)
			return damaged(reader, "it is cut short");
		stored->at += taken;
		reader->content.at = 0;
		reader->content.end = made;
	}
	return 0;
}

static int read_content(struct reader *reader, char *bytes, size_t length)
{
	struct chunk *content = &reader->content;

	for (size_t done = 0; done < length;) {
		int err = refill(reader);

		if (err < 0)
			return err;
		size_t part = least(length - done, content->end - content->at);

		if (part == 0)
			return damaged(reader, "it holds less than its header says");
		memcpy(bytes + done, content->bytes + content->at, part);
		content->at += part;
		done += part;
	}
	return 0;
}

static int begin_frame(struct reader *reader)
{
	const struct chunk *stored = &reader->stored;
	size_t magic_bytes = strlen(FRAME_MAGIC);

	reader->offset = reader->content.at = reader->content.end = 0;
	reader->frame_ended = false;

	int err = read_stored(reader);

	if (err < 0)
		return err;
	if (memcmp(stored->bytes, FRAME_MAGIC, least(stored->end, magic_bytes)) != 0)
		return not_a_list(reader);
	if (stored->end > magic_bytes && !(stored->bytes[magic_bytes] & FRAME_HAS_CHECKSUM))
		return damaged(reader, "its LZ4 frame has no content checksum");
	return 0;
}

static int end_frame(struct reader *reader)
{
	int err = refill(reader);

	if (err < 0)
		return err;
	if (reader->content.at != reader->content.end)
		return damaged(reader, "it holds more than its header says");
	if (reader->offset - (reader->stored.end - reader->stored.at) != reader->size)
		return damaged(reader, "something follows its end");
	return 0;
}

/* Rejects absurd sizes, so that the time to read a list is in proportion to its file's length. */
static int check_sizes(const struct reader *reader, const struct list_header *header)
{
	if (header->files > LIST_MAX_FILES || header->pages > LIST_MAX_PAGES ||
	    header->pages > reader->size * PAGES_PER_BYTE)
		return fail(-EFBIG,
			    "the page list %s is absurdly large, or cut short: it claims %" PRIu32
			    " files and %" PRIu64 " pages in %" PRIu64 " bytes",
			    reader->name, header->files, header->pages, reader->size);
	uint64_t content =
		(uint64_t)header->files * (FILE_BYTES + LIST_MAX_PATH) + header->pages * PAGE_BYTES;

	if (reader->size > 2 * content + CHUNK_BYTES)
		return fail(-EFBIG,
			    "the page list %s is absurdly large: %" PRIu64 " bytes for %" PRIu64
			    " pages",
			    reader->name, reader->size, header->pages);
	return 0;
}

static int read_header(struct reader *reader, struct list_header *header)
{
	char bytes[HEADER_BYTES];
	/* Only the first 12 bytes are the same in every version. */
	int err = read_content(reader, bytes, 12);

	if (err < 0)
		return err;
	if (memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
		return not_a_list(reader);
	if (get_number(bytes + 8, 4) != LIST_VERSION)
		return fail(-ENOTSUP,
			    "the page list %s has version %" PRIu64
			    ", and this release reads only %d",
			    reader->name, get_number(bytes + 8, 4), LIST_VERSION);
	err = read_content(reader, bytes + 12, HEADER_BYTES - 12);
	if (err < 0)
		return err;
	header->page_size = (uint32_t)get_number(bytes + 12, 4);
	header->files = (uint32_t)get_number(bytes + 16, 4);
	header->pages = get_number(bytes + 20, 8);
	if (header->page_size < 4096 || header->page_size > 65536 ||
	    header->page_size & (header->page_size - 1))
		return damaged(reader, "its page size is impossible");
	return check_sizes(reader, header);
}

/* Reads one file's record. Returns the length of its path, or an error. */
static int read_file(struct reader *reader, struct list_file *file)
{
	char bytes[FILE_BYTES];
	int err = read_content(reader, bytes, FILE_BYTES);

	if (err < 0)
		return err;
	size_t length = get_number(bytes + 2, 2);

	file->flags = 0;
	for (size_t bit = 0; bit < STORED_FLAGS; bit++)
		file->flags |= get_number(bytes, 2) >> bit & 1 ? stored_flags[bit] : 0;
	if (length > LIST_MAX_PATH)
		return damaged(reader, "a path is too long");
	err = read_content(reader, file->path, length);
	if (err < 0)
		return err;
	file->path[length] = '\0';
	if (file->path[0] != '/' || strlen(file->path) != length)
		return damaged(reader, "a path is not absolute, or has a NUL byte");
	return (int)length;
}

static int read_files(struct reader *reader, uint32_t count, const struct list_visitor *visitor)
{
	char path[LIST_MAX_PATH + 1];
	struct list_file file = {.path = path};
	uint64_t total = 0;
	int result = 0;

	for (uint32_t index = 0; index < count && result >= 0; index++) {
		result = read_file(reader, &file);
		if (result < 0)
			break;
		total += (uint64_t)result;
		if (total > LIST_MAX_PATH_BYTES)
			return fail(-EFBIG, "the page list %s has absurdly many long paths",
				    reader->name);
		if (visitor)
			result = visitor->file(index, &file, visitor->arg);
	}
	return result < 0 ? result : 0;
}

static int read_pages(struct reader *reader, const struct list_header *header,
		      const struct list_visitor *visitor)
{
	int err = 0;

	for (uint64_t i = 0; i < header->pages && err >= 0; i++) {
		char bytes[PAGE_BYTES];

		err = read_content(reader, bytes, PAGE_BYTES);
		if (err < 0)
			break;
		uint64_t word = get_number(bytes, PAGE_BYTES);
		struct list_page page = {.number = word & ((UINT64_C(1) << NUMBER_BITS) - 1),
					 .file = (uint32_t)(word >> NUMBER_BITS)};

		if (page.file >= header->files)
			return damaged(reader, "a page belongs to no file");
		if (visitor)
			err = visitor->page(&page, visitor->arg);
	}
	return err;
}

static int read_once(struct reader *reader, const struct list_visitor *visitor)
{
	struct list_header header;
	int err = begin_frame(reader);

	if (err >= 0)
		err = read_header(reader, &header);
	if (err >= 0 && visitor)
		err = visitor->header(&header, visitor->arg);
	if (err >= 0)
		err = read_files(reader, header.files, visitor);
	if (err >= 0)
		err = read_pages(reader, &header, visitor);
	return err < 0 ? err : end_frame(reader);
}

int list_read(int fd, const char *name, const struct list_visitor *visitor)
{
	struct stat status;
	int err = fstat(fd, &status) < 0 ? last_error() : 0;
	struct reader *reader = err < 0 ? NULL : malloc(sizeof(*reader));

	if (!reader ||
	    LZ4F_isError(LZ4F_createDecompressionContext(&reader->context, LZ4F_VERSION))) {
		free(reader);
		return fail_errno(err < 0 ? err : -ENOMEM, "cannot read %s", name);
	}
	reader->fd = fd;
	reader->name = name;
	reader->size = (uint64_t)status.st_size;
	/* The checksum comes last, so a first pass verifies the list before the visitor sees it. */
	err = read_once(reader, NULL);
	if (err == 0 && visitor)
		err = read_once(reader, visitor);
	LZ4F_freeDecompressionContext(reader->context);
	free(reader);
	return err;
}
