/* LZ4 frames as stdio streams. Each takes over the stream under it, and closes it. */
#ifndef BIN_COMMON_FRAME_H
#define BIN_COMMON_FRAME_H

#include <stdio.h>

#define FRAME_FIRST_BYTE 0x04

FILE *frame_writer(FILE *under);
/* Reads any number of frames. One that is damaged or cut short is EBADMSG. */
FILE *frame_reader(FILE *under);

#endif
