/* Page checksums, computed with xxHash. */
#include "lib/base/checksum.h"

#include <endian.h>
#include <string.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

_Static_assert(XXH_VERSION_NUMBER >= 800, "XXH3 gave other values before xxHash 0.8");

uint64_t checksum_bytes(const void *bytes, size_t length, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, length, seed);
}

void checksum_trailer(const char *page, size_t page_size, uint64_t number, char *trailer)
{
	uint64_t sum = htole64(checksum_bytes(page, page_size - CHECKSUM_BYTES, number));

	memcpy(trailer, &sum, CHECKSUM_BYTES);
}

bool checksum_is_valid(const char *page, size_t page_size, uint64_t number)
{
	char trailer[CHECKSUM_BYTES];

	checksum_trailer(page, page_size, number, trailer);
	return memcmp(trailer, page + page_size - CHECKSUM_BYTES, CHECKSUM_BYTES) == 0 ||
	       (page[0] == 0 && memcmp(page, page + 1, page_size - 1) == 0);
}
