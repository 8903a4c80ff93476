/*
 * A buffer's history under the scored policies, in one word. Time is the count of misses.
 *
 *   bits 0-31   the time of its last use
 *   bits 32-39  the gap between its uses, on a log scale
 *   bits 40-47  how many gaps were seen
 *   bits 48-63  in a buffer, flags; in the ghost table, the page's fingerprint
 */
#ifndef SHM_POLICY_HISTORY_H
#define SHM_POLICY_HISTORY_H

#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#define HISTORY_BITS ((UINT64_C(1) << 48) - 1)
#define MAX_LOG_TIME (8 * AGE_BANDS - 1)

static inline uint64_t history_make(uint32_t last, uint32_t gap, uint32_t uses)
{
	return last | (uint64_t)gap << 32 | (uint64_t)uses << 40;
}

/*
 * The page has had no hit since it was read in. Its time is stored as one less, so that the first
 * hit stores to the history and clears this flag.
 */
#define HISTORY_UNHIT (UINT64_C(1) << 50)

static inline uint64_t history_unhit(uint64_t history)
{
	return (history >> 32 << 32) | (uint32_t)(history - 1) | HISTORY_UNHIT;
}

static inline uint64_t history_of(const struct buffer *buffer)
{
	uint64_t history = PEEK(buffer->history);

	if (!(history & HISTORY_UNHIT))
		return history;
	return ((history ^ HISTORY_UNHIT) >> 32 << 32) | (uint32_t)(history + 1);
}

static inline uint32_t history_gap(uint64_t history)
{
	return (uint8_t)(history >> 32);
}

static inline uint32_t history_uses(uint64_t history)
{
	uint32_t uses = (uint8_t)(history >> 40);

	return uses < MAX_USES ? uses : MAX_USES;
}

/*
 * Returns the time since the last use, or 0 if another thread's clock was a little ahead of `now`.
 */
static inline uint32_t history_age(uint64_t history, uint32_t now)
{
	uint32_t age = now - (uint32_t)history;

	return age < 0xf0000000U ? age : 0;
}

/* Returns 16 log2(1 + 16 time / size), linear between powers of two. `scale` is 2^32 / size. */
static inline uint32_t log_time(uint32_t time, uint32_t scale)
{
	uint64_t x = 16 + ((uint64_t)time * scale >> 24);
	uint32_t shift = 59 - (uint32_t)__builtin_clzll(x);
	uint32_t log = 16 * shift + (uint32_t)(x >> shift) - 16;

	return log < MAX_LOG_TIME ? log : MAX_LOG_TIME;
}

/* Returns the inverse of log_time(), in units of the pool's size. */
static inline float unlog_time(uint32_t log)
{
	return ((float)((16 + log % 16) << log / 16) - 16) / 256;
}

/* Where a history lies in the model's tables at that time. */
static inline uint32_t history_cell(uint64_t history, uint32_t now, uint32_t scale)
{
	uint32_t gap = history_gap(history) / 16;
	uint32_t class =
		history_uses(history) * GAP_BANDS + (gap < GAP_BANDS ? gap : GAP_BANDS - 1);

	return class * AGE_BANDS + log_time(history_age(history, now), scale) / 8;
}

#endif
