/* The small operations, mostly atomic ones, that all of the library is built from. */
#ifndef SHM_BASE_PRIMITIVES_H
#define SHM_BASE_PRIMITIVES_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __clang_analyzer__
#define likely(condition) (condition)
#else
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#define unlikely(condition) (!likely(!(condition)))

#define PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define POKE(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)
#define PUBLISH(field, value) atomic_store_explicit(&(field), (value), memory_order_release)

/* Keeps the stores on either side in program order, which is all that a repairer needs. */
static inline void death_barrier(void)
{
	atomic_signal_fence(memory_order_seq_cst);
}

/*
 * Acts as atomic_store(). On x86 a locked add of 0 to the stack fences quicker than an exchange
 * does.
 */
static inline void store_before_loads(_Atomic uint32_t *word, uint32_t value)
{
#ifdef __x86_64__
	PUBLISH(*word, value);
	__asm__ volatile("lock addl $0, -64(%%rsp)" : : : "memory", "cc");
#else
	atomic_store(word, value);
#endif
}

static inline void atomic_raise(_Atomic uint64_t *value, uint64_t to)
{
	uint64_t seen = atomic_load(value);

	while (seen < to && !atomic_compare_exchange_weak(value, &seen, to)) {
	}
}

/* Orders uint64_t values for qsort(). */
static inline int by_number(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static inline uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Returns -errno after a failed call. The test shows the analyser that the result is negative. */
static inline int last_error(void)
{
	int err = -errno;

	return err < 0 ? err : -EIO;
}

/*
 * Fetches a cache line for writing. Compilers emit prefetchw only if told the CPU's model, though
 * every x86-64 accepts it.
 */
static inline void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
	__asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static inline int errno_or(int result)
{
	return result < 0 ? last_error() : result;
}

#endif
