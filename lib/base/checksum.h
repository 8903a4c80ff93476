/* The stored form of a BP_CHECKSUM page: XXH3-64 of the rest, seeded with the page's number. */
#ifndef LIB_BASE_CHECKSUM_H
#define LIB_BASE_CHECKSUM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECKSUM_BYTES 8

uint64_t checksum_bytes(const void *bytes, size_t length, uint64_t seed);
/* What belongs in the page's last bytes. */
void checksum_trailer(const char *page, size_t page_size, uint64_t number, char *trailer);
/* A page of zeros is valid too. */
bool checksum_is_valid(const char *page, size_t page_size, uint64_t number);

#endif
