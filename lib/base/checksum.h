/*
 * Page checksums. A stored BP_CHECKSUM page ends in the XXH3-64 of its other bytes, seeded with the
 * page's number.
 */
#ifndef LIB_BASE_CHECKSUM_H
#define LIB_BASE_CHECKSUM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECKSUM_BYTES 8

uint64_t checksum_bytes(const void *bytes, size_t length, uint64_t seed);
/* Writes to `trailer` the CHECKSUM_BYTES that belong at the end of the page. */
void checksum_trailer(const char *page, size_t page_size, uint64_t number, char *trailer);
/* Returns whether the page's trailer is right. A page of zeros counts as valid too. */
bool checksum_is_valid(const char *page, size_t page_size, uint64_t number);

#endif
