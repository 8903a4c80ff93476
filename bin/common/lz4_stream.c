#include "lz4_stream.h"

#include "cli.h"

#include <errno.h>
#include <lz4frame.h>
#include <stdlib.h>

#define PIECE_BYTES 65536

struct frame {
	FILE *under;
	LZ4F_cctx *packer;
	LZ4F_dctx *unpacker;
	bool inside; /* A frame has begun and not ended. */
	size_t start;
	size_t end;
	size_t room;
	char packed[];
};

static const LZ4F_preferences_t preferences = {
	.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
	.autoFlush = 1,
};

static struct frame *frame_new(FILE *under, size_t room)
{
	struct frame *frame = cli_allocated(calloc(1, sizeof(*frame) + room));

	frame->under = under;
	frame->room = room;
	return frame;
}

static bool emit(struct frame *frame, size_t result)
{
	if (!LZ4F_isError(result))
		return fwrite(frame->packed, 1, result, frame->under) == result &&
		       fflush(frame->under) == 0;
	errno = ENOMEM;
	return false;
}

static bool begin(struct frame *frame)
{
	if (!frame->inside)
		frame->inside = emit(frame, LZ4F_compressBegin(frame->packer, frame->packed,
							       frame->room, &preferences));
	return frame->inside;
}

static ssize_t frame_write(void *cookie, const char *data, size_t length)
{
	struct frame *frame = cookie;

	for (size_t done = 0; done < length; done += PIECE_BYTES) {
		size_t piece = length - done < PIECE_BYTES ? length - done : PIECE_BYTES;

		if (!begin(frame) ||
		    !emit(frame, LZ4F_compressUpdate(frame->packer, frame->packed, frame->room,
						     data + done, piece, NULL)))
			return 0;
	}
	return (ssize_t)length;
}

static ssize_t frame_read(void *cookie, char *data, size_t room)
{
	struct frame *frame = cookie;

	for (;;) {
		if (frame->start == frame->end) {
			frame->start = 0;
			frame->end = fread(frame->packed, 1, frame->room, frame->under);
		}
		if (ferror(frame->under))
			return -1;
		if (frame->end == 0 && !frame->inside)
			return 0;

		size_t taken = frame->end - frame->start;
		size_t given = room;
		size_t result = LZ4F_decompress(frame->unpacker, data, &given,
						frame->packed + frame->start, &taken, NULL);

		if (LZ4F_isError(result) || (frame->end == 0 && given == 0)) {
			errno = EBADMSG;
			return -1;
		}
		frame->start += taken;
		frame->inside = result != 0;
		if (given)
			return (ssize_t)given;
	}
}

static int frame_close(void *cookie)
{
	struct frame *frame = cookie;
	bool done = !frame->packer ||
		    (begin(frame) && emit(frame, LZ4F_compressEnd(frame->packer, frame->packed,
								  frame->room, NULL)));

	done &= fclose(frame->under) == 0;
	LZ4F_freeCompressionContext(frame->packer);
	LZ4F_freeDecompressionContext(frame->unpacker);
	free(frame);
	return done ? 0 : EOF;
}

FILE *frame_writer(FILE *under)
{
	struct frame *frame = frame_new(under, LZ4F_compressBound(PIECE_BYTES, &preferences));
	cookie_io_functions_t functions = {.write = frame_write, .close = frame_close};

	(void)LZ4F_createCompressionContext(&frame->packer, LZ4F_VERSION);
	cli_allocated(frame->packer);
	return cli_allocated(fopencookie(frame, "w", functions));
}

FILE *frame_reader(FILE *under)
{
	struct frame *frame = frame_new(under, PIECE_BYTES);
	cookie_io_functions_t functions = {.read = frame_read, .close = frame_close};

	(void)LZ4F_createDecompressionContext(&frame->unpacker, LZ4F_VERSION);
	cli_allocated(frame->unpacker);
	return cli_allocated(fopencookie(frame, "r", functions));
}
