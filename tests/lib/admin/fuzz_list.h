/* The parts of the page list fuzzer that test_list calls. */
#ifndef TESTS_FUZZ_LIST_H
#define TESTS_FUZZ_LIST_H

#include <stddef.h>
#include <stdint.h>

/* Returns the result of list_read() on these bytes. Aborts if that breaks its contract. */
int read_list_bytes(const void *bytes, size_t length);
/*
 * Returns an LZ4 frame with a checksum, which the caller frees. *length is the content's on entry,
 * and the frame's on return.
 */
char *frame_of(const void *content, size_t *length);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

#endif
