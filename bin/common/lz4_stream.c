/* Wraps a stdio stream in the LZ4 frame format. */
#include "lz4_stream.h"

#include "cli.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdlib.h>

#define PIECE_BYTES 65536

struct lz4_stream {
	FILE *under;
	LZ4F_cctx *packer;
	LZ4F_dctx *unpacker;
	bool inside; /* An LZ4 frame has begun and not ended. */
	size_t start;
	size_t end;
	size_t room;
	char packed[];
};

static const LZ4F_preferences_t preferences = {
	.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
	.autoFlush = 1,
};

static struct lz4_stream *stream_new(FILE *under, size_t room)
{
	struct lz4_stream *lz4 = cli_allocated(calloc(1, sizeof(*lz4) + room));

	lz4->under = under;
	lz4->room = room;
	return lz4;
}

static bool emit(struct lz4_stream *lz4, size_t result)
{
	if (!LZ4F_isError(result))
		return fwrite(lz4->packed, 1, result, lz4->under) == result &&
		       fflush(lz4->under) == 0;
	errno = ENOMEM;
	return false;
}

static bool begin(struct lz4_stream *lz4)
{
	if (!lz4->inside)
		lz4->inside = emit(
			lz4, LZ4F_compressBegin(lz4->packer, lz4->packed, lz4->room, &preferences));
	return lz4->inside;
}

static ssize_t stream_write(void *cookie, const char *data, size_t length)
{
	struct lz4_stream *lz4 = cookie;

	for (size_t done = 0; done < length; done += PIECE_BYTES) {
		size_t piece = length - done < PIECE_BYTES ? length - done : PIECE_BYTES;

		if (!begin(lz4) ||
		    !emit(lz4, LZ4F_compressUpdate(lz4->packer, lz4->packed, lz4->room, data + done,
						   piece, NULL)))
			return 0;
	}
	return (ssize_t)length;
}

static ssize_t stream_read(void *cookie, char *data, size_t room)
{
	struct lz4_stream *lz4 = cookie;

	for (;;) {
		if (lz4->start == lz4->end) {
			lz4->start = 0;
			lz4->end = fread(lz4->packed, 1, lz4->room, lz4->under);
		}
		if (ferror(lz4->under))
			return -1;
		if (lz4->end == 0 && !lz4->inside)
			return 0;

		size_t taken = lz4->end - lz4->start;
		size_t given = room;
		size_t result = LZ4F_decompress(lz4->unpacker, data, &given,
						lz4->packed + lz4->start, &taken, NULL);

		if (LZ4F_isError(result) || (lz4->end == 0 && given == 0)) {
			errno = EBADMSG;
			return -1;
		}
		lz4->start += taken;
		lz4->inside = result != 0;
		if (given)
			return (ssize_t)given;
	}
}

static int stream_close(void *cookie)
{
	struct lz4_stream *lz4 = cookie;
	bool done = !lz4->packer ||
		    (begin(lz4) &&
		     emit(lz4, LZ4F_compressEnd(lz4->packer, lz4->packed, lz4->room, NULL)));

	done &= fclose(lz4->under) == 0;
	LZ4F_freeCompressionContext(lz4->packer);
	LZ4F_freeDecompressionContext(lz4->unpacker);
	free(lz4);
	return done ? 0 : EOF;
}

FILE *lz4_stream_writer(FILE *under)
{
	struct lz4_stream *lz4 = stream_new(under, LZ4F_compressBound(PIECE_BYTES, &preferences));
	cookie_io_functions_t functions = {.write = stream_write, .close = stream_close};

	(void)LZ4F_createCompressionContext(&lz4->packer, LZ4F_VERSION);
	cli_allocated(lz4->packer);
	return cli_allocated(fopencookie(lz4, "w", functions));
}

FILE *lz4_stream_reader(FILE *under)
{
	struct lz4_stream *lz4 = stream_new(under, PIECE_BYTES);
	cookie_io_functions_t functions = {.read = stream_read, .close = stream_close};

	(void)LZ4F_createDecompressionContext(&lz4->unpacker, LZ4F_VERSION);
	cli_allocated(lz4->unpacker);
	return cli_allocated(fopencookie(lz4, "r", functions));
}
