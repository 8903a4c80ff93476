/* The positions of the running scans. They are hints, and no lock guards them. */
#include "shm/watch/scan_position.h"

#include "shm/base/clock.h"

#define JOINABLE_MS 10000
#define ACTIVE_MS 1000

static uint32_t idle_ms(const struct scan_position *position, uint32_t now)
{
	int32_t idle = (int32_t)(now - PEEK(position->seen_ms));

	return idle > -ACTIVE_MS && idle < 0 ? 0 : (uint32_t)idle;
}

struct scan_position *scan_position_take(struct segment *seg, uint64_t tag)
{
	struct scan_position *best = seg->header->scans;
	uint32_t now = coarse_ms();

	for (uint32_t i = 0; i < SCAN_POSITIONS; i++) {
		struct scan_position *position = &seg->header->scans[i];
		uint64_t none = 0;

		if (!PEEK(position->tag) &&
		    atomic_compare_exchange_strong(&position->tag, &none, tag)) {
			best = position;
			break;
		}
		if (idle_ms(position, now) > idle_ms(best, now))
			best = position;
	}
	POKE(best->tag, tag);
	POKE(best->seen_ms, now);
	return best;
}

uint64_t scan_position_to_join(const struct segment *seg, uint64_t first, uint64_t end)
{
	uint32_t now = coarse_ms();
	uint32_t shortest = JOINABLE_MS;
	uint64_t found = 0;

	for (uint32_t i = 0; i < SCAN_POSITIONS; i++) {
		const struct scan_position *position = &seg->header->scans[i];
		uint64_t tag = PEEK(position->tag);

		if (tag >= first && tag < end && idle_ms(position, now) < shortest) {
			shortest = idle_ms(position, now);
			found = tag;
		}
	}
	return found;
}

bool scan_position_follows(const struct segment *seg, const struct scan_position *own, uint64_t tag,
			   uint64_t reach, uint64_t pages)
{
	for (uint32_t i = 0; i < SCAN_POSITIONS; i++) {
		const struct scan_position *position = &seg->header->scans[i];
		uint64_t other = PEEK(position->tag);

		if (position == own || tag_file(other) != tag_file(tag))
			continue;
		uint64_t distance = other <= tag ? tag - other : tag + pages - other;

		if (distance < reach && idle_ms(position, coarse_ms()) < ACTIVE_MS)
			return true;
	}
	return false;
}
