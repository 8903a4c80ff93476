/* The two streams of frames in a journal's file. */
#include "lib/journal/stream.h"

#include "lib/os/bytes.h"
#include "lib/os/rights.h"

const char *journal_zeros(void)
{
	/* Without const, it takes no room in the library's file. */
	static char zeros[JOURNAL_BLOCK];

	return zeros;
}

/* Returns where in the file an offset of the epoch's stream lies. */
static uint64_t stream_place(uint64_t epoch, uint64_t offset)
{
	return JOURNAL_START + (offset / JOURNAL_BLOCK * 2 + epoch % 2) * JOURNAL_BLOCK +
	       offset % JOURNAL_BLOCK;
}

static int stream_read(int fd, uint64_t epoch, uint64_t offset, char *to, size_t length)
{
	int err = 0;

	for (size_t done = 0, part; done < length && err == 0; done += part) {
		part = least(length - done, JOURNAL_BLOCK - (offset + done) % JOURNAL_BLOCK);
		err = bytes_read(fd, to + done, part, stream_place(epoch, offset + done));
	}
	return err;
}

int stream_write(int fd, uint64_t epoch, uint64_t offset, const char *from, size_t length)
{
	int err = length && stream_place(epoch, offset + length - 1) >= file_size_limit() ? -EFBIG
											  : 0;

	for (size_t done = 0, part; done < length && err == 0; done += part) {
		part = least(length - done, JOURNAL_BLOCK - (offset + done) % JOURNAL_BLOCK);
		err = bytes_write(fd, from ? from + done : journal_zeros(), part,
				  stream_place(epoch, offset + done));
	}
	return err;
}

int stream_read_frame(int fd, uint64_t salt, uint64_t epoch, uint64_t offset, char *to,
		      size_t capacity, struct frame *frame)
{
	int err = stream_read(fd, epoch, offset, to, JOURNAL_SECTOR);

	if (err < 0 || !frame_decode(to, salt, frame) || frame->epoch != epoch ||
	    frame_size(frame->length) > capacity)
		return err;
	err = stream_read(fd, epoch, offset + JOURNAL_SECTOR, to + JOURNAL_SECTOR,
			  frame_size(frame->length) - JOURNAL_SECTOR);
	return err < 0 ? err : frame_body_is_valid(to + FRAME_HEAD, salt, frame);
}
