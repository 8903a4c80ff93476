/* Where each part of a segment lies in its shared-memory object, and how large it is. */
#include "shm/base/parts.h"

#define LARGEST_SYSTEM_PAGE UINT64_C(65536)

uint64_t hash_buckets_for(uint32_t buffers)
{
	uint64_t buckets = PARTITIONS;

	while (buckets < 2 * (uint64_t)buffers)
		buckets *= 2;
	return buckets;
}

uint64_t part_bytes(const struct geometry *geometry, enum part part, uint32_t buffers)
{
	uint64_t files = geometry->max_files + 1;
	uint64_t slots = geometry->max_slots + 1;

	switch (part) {
	case PART_HEADER:
		return sizeof(struct header);
	case PART_PROCESSES:
		return (max_processes(geometry) + 1) * sizeof(uint32_t);
	case PART_SLOT_OWNERS:
		return slots * sizeof(uint32_t);
	case PART_FILE_KEYS:
		return files * sizeof(uint32_t);
	case PART_GUARD:
		return LARGEST_SYSTEM_PAGE;
	case PART_FILE_USERS:
		return files * USE_KINDS * process_set_words(geometry) * sizeof(uint64_t);
	case PART_FILES:
		return files * sizeof(struct file_entry);
	case PART_SLOTS:
		return slots * sizeof(struct slot);
	case PART_PATH_HEADS:
		return files * 2 * PATH_HEAD;
	case PART_PATH_TAILS:
		return files * 2 * PATH_TAIL;
	case PART_UNDO:
		return slots * SLOT_UNDOS * geometry->page_size;
	case PART_TRACE:
		return TRACE_QUEUE * sizeof(uint64_t);
	case PART_JOURNAL_RINGS:
		return MAX_JOURNALS * journal_ring_bytes(geometry);
	case PART_FILLED:
		return (buffers / TRIAL_SHARE + 2) * sizeof(uint32_t);
	case PART_GHOSTS:
		return (uint64_t)buffers * GHOST_WAYS * sizeof(uint64_t);
	case PART_LINKS:
		return (buffers + 1) * sizeof(struct buffer_links);
	case PART_BUCKETS:
		return hash_buckets_for(buffers) * sizeof(uint32_t);
	case PART_BUFFERS:
		return (buffers + 1) * sizeof(struct buffer);
	default:
		return (uint64_t)buffers * geometry->page_size;
	}
}

bool geometry_is_valid(const struct geometry *geometry)
{
	uint32_t size = geometry->page_size;

	return size >= MIN_PAGE_SIZE && size <= MAX_PAGE_SIZE && !(size & (size - 1)) &&
	       geometry->max_buffers >= MIN_BUFFERS &&
	       geometry->max_buffers <= MAX_POOL_BYTES / size && geometry->max_slots >= 1 &&
	       geometry->max_slots <= MAX_SLOTS && geometry->max_files >= 1 &&
	       geometry->max_files <= MAX_FILES;
}

bool part_is_on_demand(enum part part)
{
	return part >= PART_PATH_TAILS && part <= PART_FILE_USERS;
}

uint64_t segment_offset(const struct geometry *geometry, enum part part)
{
	uint64_t offset = 0;

	/* The parts that a hit reads begin on a huge page. */
	for (enum part next = 1; next <= part; next++)
		offset = round_up(offset + part_bytes(geometry, next - 1, geometry->max_buffers),
				  next >= PART_BUCKETS || next == PART_GUARD ? HUGE_PAGE
									     : LARGEST_SYSTEM_PAGE);
	return offset;
}

uint64_t segment_length(const struct geometry *geometry, uint32_t buffers)
{
	return segment_offset(geometry, PART_PAGES) + part_bytes(geometry, PART_PAGES, buffers);
}

uint64_t segment_footprint(const struct geometry *geometry, uint32_t buffers)
{
	uint64_t bytes = 0;

	for (enum part part = 0; part < PART_COUNT; part++)
		if (!part_is_on_demand(part))
			bytes += round_up(part_bytes(geometry, part, buffers), MIN_PAGE_SIZE);
	return bytes;
}
