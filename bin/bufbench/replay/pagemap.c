/* Numbers the distinct pages of a trace in a hash table. */
#include "pagemap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bin/bufbench/random.h"
#include "bin/common/cli.h"

#define FIRST_CAPACITY 1024

struct pagemap_entry {
	uint64_t file;
	uint64_t page;
	uint64_t rank; /* The page's number plus 1; 0 in a free entry. */
};

static struct pagemap_entry *find(const struct pagemap *map, uint64_t file, uint64_t page)
{
	for (uint64_t i = hash64(hash64(file) + page);; i++) {
		struct pagemap_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->rank || (entry->file == file && entry->page == page))
			return entry;
	}
}

static int grow(struct pagemap *map)
{
	struct pagemap larger = {.capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY,
				 .count = map->count};

	larger.entries = calloc(larger.capacity, sizeof(*larger.entries));
	if (!larger.entries) {
		cli_warn("out of memory after %" PRIu64 " distinct pages", map->count);
		return 1;
	}
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].rank)
			*find(&larger, map->entries[i].file, map->entries[i].page) =
				map->entries[i];
	free(map->entries);
	*map = larger;
	return 0;
}

int pagemap_number(struct pagemap *map, uint64_t file, uint64_t page, uint64_t *number)
{
	if (map->count >= map->capacity / 4 * 3 && grow(map))
		return 1;

	struct pagemap_entry *entry = find(map, file, page);

	if (!entry->rank)
		*entry = (struct pagemap_entry){file, page, ++map->count};
	*number = entry->rank - 1;
	return 0;
}

void pagemap_free(struct pagemap *map)
{
	free(map->entries);
	*map = (struct pagemap){0};
}
