#ifndef TESTS_FUZZ_LIST_H
#define TESTS_FUZZ_LIST_H

#include <stddef.h>
#include <stdint.h>

/* What list_read() makes of these bytes. Aborts if it breaks its contract. */
int read_list_bytes(const void *bytes, size_t length);
/* An LZ4 frame with a checksum, to be freed. *length is the content's, and becomes the frame's. */
char *frame_of(const void *content, size_t *length);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

#endif
