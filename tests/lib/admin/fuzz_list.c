/*
 * The reader of page lists, as a libFuzzer target; test_list runs it on seeded mutations too.
 * From a configured build folder, with $src the top of the sources:
 *
 *   clang -g -O1 -fsanitize=fuzzer,address,undefined -D_GNU_SOURCE -I$src -I$src/lib \
 *       $src/tests/lib/admin/fuzz_list.c $src/lib/admin/pagelist.c \
 *       lib/.libs/libinternal.a -llz4 -o fuzz_list
 *   ./fuzz_list -max_total_time=60 -max_len=1024
 */
#include "fuzz_list.h"

#include "bufpool.h"
#include "lib/admin/pagelist.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct visited {
	struct list_header header;
	uint32_t files;
	uint64_t pages;
};

static void require(bool holds)
{
	if (!holds)
		abort();
}

static int see_header(const struct list_header *header, void *visited)
{
	((struct visited *)visited)->header = *header;
	require(header->page_size >= 4096 && header->page_size <= 65536);
	return 0;
}

static int see_file(uint32_t index, const struct list_file *file, void *visited)
{
	require(index == ((struct visited *)visited)->files++);
	require(file->path[0] == '/' && strlen(file->path) <= LIST_MAX_PATH);
	require(!(file->flags & ~(BP_DIRECT | BP_CHECKSUM | BP_WRITE_THROUGH)));
	return 0;
}

static int see_page(const struct list_page *page, void *arg)
{
	struct visited *visited = arg;

	require(page->file < visited->files);
	visited->pages++;
	return 0;
}

int read_list_bytes(const void *bytes, size_t length)
{
	struct visited visited = {0};
	int fd = memfd_create("list", MFD_CLOEXEC);

	require(fd >= 0 && write(fd, bytes, length) == (ssize_t)length);

	int err = list_read(fd, "list",
			    &(struct list_visitor){see_header, see_file, see_page, &visited});

	close(fd);
	/* The visitor must be called for the whole list, or not at all. */
	require(err == 0 || err == -EBADMSG || err == -EFBIG || err == -ENOTSUP);
	require((err == 0) == (visited.header.page_size != 0));
	require(visited.files == visited.header.files && visited.pages == visited.header.pages);
	return err;
}

char *frame_of(const void *content, size_t *length)
{
	const LZ4F_preferences_t preferences = {
		.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
	};
	size_t capacity = LZ4F_compressFrameBound(*length, &preferences);
	char *frame = malloc(capacity);

	require(frame);
	*length = LZ4F_compressFrame(frame, capacity, content, *length, &preferences);
	require(!LZ4F_isError(*length));
	return frame;
}

/*
 * Each input is also tried inside a valid frame, since random bytes would never pass the checksum.
 */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	(void)read_list_bytes(bytes, length);

	char *frame = frame_of(bytes, &length);

	(void)read_list_bytes(frame, length);
	free(frame);
	return 0;
}
