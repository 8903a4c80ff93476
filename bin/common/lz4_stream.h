/* The LZ4 frame format as stdio streams. Each owns the stream under it, and closes it. */
#ifndef BIN_COMMON_LZ4_STREAM_H
#define BIN_COMMON_LZ4_STREAM_H

#include <stdio.h>

#define LZ4_STREAM_FIRST_BYTE 0x04

FILE *lz4_stream_writer(FILE *under);
/* Reads any number of frames. One that is damaged or cut short is EBADMSG. */
FILE *lz4_stream_reader(FILE *under);

#endif
