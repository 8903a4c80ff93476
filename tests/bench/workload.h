/* The work that every peer does: get a page, read or store one word, and let go. */
#ifndef TESTS_BENCH_WORKLOAD_H
#define TESTS_BENCH_WORKLOAD_H

#include "control.h"

#define PAGE_BYTES 8192
#define PAGE_WORDS 1024
#define POOL_PAGES 20480

struct workload {
	uint32_t pages;
	uint32_t pool_pages;
	bool writes;
	bool chained; /* Each page number depends on the last word read, so no loads overlap. */
	bool pinned;
};

/* Each of these functions ends the process after an error. */
struct operations {
	uint64_t (*read)(uint32_t page, uint32_t word);
	void (*write)(uint32_t page, uint32_t word, uint64_t value);
	void (*wrong)(uint32_t page, uint32_t word);
};

/* The low half of every word is its place in the file; writers change the high half. */
static inline uint32_t word_index(uint32_t page, uint32_t word)
{
	return page * PAGE_WORDS + word;
}

/* Returns the high half of what it read. */
static inline uint64_t workload_step(const struct operations *operations, bool writes,
				     uint32_t page, uint32_t word, uint64_t high_half)
{
	if (writes) {
		operations->write(page, word, high_half << 32 | word_index(page, word));
		return 0;
	}

	uint64_t value = operations->read(page, word);

	if ((uint32_t)value != word_index(page, word))
		operations->wrong(page, word);
	return value >> 32;
}

static inline void workload_run(const struct workload *workload,
				const struct operations *operations, struct control *control,
				uint32_t worker)
{
	bool fits = workload->pages <= workload->pool_pages;
	uint64_t random = first_random(worker);

	if (workload->pinned)
		pin_worker(worker);
	/* Fills the pool and this process's page tables, so that neither is timed. */
	for (uint32_t i = 0; i < 2 * (fits ? workload->pages : workload->pool_pages); i++)
		workload_step(operations, workload->writes,
			      fits ? i / 2 : scale_random(next_random(&random), workload->pages),
			      i % 2 * (PAGE_WORDS - 1), 0);
	control_await_start(control);
	for (uint64_t done = 0; control_report(control, worker, done); done += 64)
		for (int i = 0; i < 64; i++) {
			uint64_t drawn = next_random(&random);
			uint64_t high = workload_step(operations, workload->writes,
						      scale_random(drawn, workload->pages),
						      (drawn >> 22) % PAGE_WORDS, done);

			if (workload->chained) {
				random += high;
				__asm__ volatile(""
						 /*
						  * This makes the compiler emit a branch, not a
						  * conditional move.
						  */
						 : "+r"(random));
			}
		}
	for (uint32_t page = 0; workload->writes && page < workload->pages; page++)
		workload_step(operations, false, page, page % PAGE_WORDS, 0);
}

#endif
