/* Finds an operation's crash points by single steps, and runs a trial at each. */
#include "crash_points.h"

#include "lib/base/handle.h"
#include "shm/base/parts.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_POINTS 8192
#define ADDRESSES (1U << 16)
#define COPY_SAMPLE 32	  /* One in this many of a copy loop's stores is a crash point. */
#define DURABLE_SAMPLE 32 /* A durable trial is slow, so only the long mode has more of them. */

/* A breakpoint finds a crash point again, much faster than single steps would. */
struct point {
	uintptr_t address; /* This is the last instruction executed, or 0 for the end. */
	uint32_t visit;
	bool partly;
};

static struct point points[MAX_POINTS];
static unsigned point_count;

/* A watch maps the whole object in one piece, and keeps a copy by which to notice changes. */
struct watch {
	char *segment;
	char *copy;
	off_t bytes;
	int fd;
};

/* Holes are left alone, since reading one would allocate it. */
static bool segment_changed(const struct watch *watch)
{
	bool changed = false;

	for (off_t start, end = 0; (start = lseek(watch->fd, end, SEEK_DATA)) >= 0;) {
		end = lseek(watch->fd, start, SEEK_HOLE);
		expect(end > start);
		if (memcmp(watch->copy + start, watch->segment + start, end - start) != 0) {
			memcpy(watch->copy + start, watch->segment + start, end - start);
			changed = true;
		}
	}
	return changed;
}

static struct watch watch_begin(void)
{
	const struct segment *seg = &test_pool->seg;
	size_t bytes = segment_offset(&seg->geometry, PART_COUNT);
	int fd = open(seg->path, O_RDONLY | O_CLOEXEC);
	struct watch watch = {
		.segment = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0),
		.copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0),
		.bytes = (off_t)bytes,
		.fd = fd,
	};

	expect(watch.segment != MAP_FAILED && watch.copy != MAP_FAILED);
	expect(segment_changed(&watch));
	return watch;
}

static void watch_end(const struct watch *watch)
{
	expect_ok(munmap(watch->segment, watch->bytes));
	expect_ok(munmap(watch->copy, watch->bytes));
	expect_ok(close(watch->fd));
}

static uint32_t count_visit(uintptr_t address)
{
	static struct point visits[ADDRESSES];
	static unsigned known;
	size_t at = address % ADDRESSES;

	while (visits[at].address && visits[at].address != address)
		at = (at + 1) % ADDRESSES;
	known += !visits[at].address;
	expect(known < ADDRESSES);
	visits[at].address = address;
	return ++visits[at].visit;
}

static void add_point(struct point point)
{
	expect(point_count < MAX_POINTS);
	points[point_count++] = point;
}

static Dl_info place_of(uintptr_t address)
{
	Dl_info place = {.dli_fname = "the end"};

	(void)dladdr((void *)address, &place);
	return place;
}

static void step_through(pid_t victim)
{
	struct watch watch = watch_begin();
	const void *program = place_of((uintptr_t)points).dli_fbase;
	unsigned copy_stores = 0;

	while (!victim_has_finished()) {
		uintptr_t address = tracee_address(victim);
		enum instruction kind = tracee_instruction(address);
		struct point point = {address, count_visit(address), false};

		tracee_step(victim);
		if (!segment_changed(&watch) && kind != INSTRUCTION_SYSCALL)
			continue;
		if (kind == INSTRUCTION_COPY)
			add_point((struct point){address, point.visit, true});
		if (kind != INSTRUCTION_PLAIN || place_of(address).dli_fbase == program)
			copy_stores = 0;
		else if (copy_stores++ % COPY_SAMPLE != 0)
			continue;
		add_point(point);
	}
	add_point((struct point){0});
	watch_end(&watch);
}

static void find_points(void)
{
	pid_t victim = trial_begin();

	step_through(victim);
	tracee_run(victim);
	victim_expect_success();
	victim_expect_path();
	victim_dismiss(victim, true);
	trial_end(true);
	expect(point_count > 1);
}

/* Returns false if the victim took another path this time, as one that depends on the clock may. */
static bool reach(pid_t victim, const struct point *point)
{
	if (!point->address) {
		tracee_run(victim);
		return true;
	}
	if (!tracee_run_to(victim, point->address, point->visit))
		return false;
	if (point->partly)
		tracee_part_step(victim);
	else
		tracee_step(victim);
	return true;
}

static bool try_point(unsigned number, interruption *interrupt, unsigned variant)
{
	const struct point *point = &points[number];
	Dl_info place = place_of(point->address);

	describe_trial("at point %u of %u, variant %u: visit %u to %#zx in %s", number + 1,
		       point_count, variant, point->visit,
		       (size_t)(point->address - (uintptr_t)place.dli_fbase), place.dli_fname);

	pid_t victim = trial_begin();
	bool reached = reach(victim, point);

	interrupt(victim, variant);
	trial_end(true);
	return reached;
}

void interrupt_everywhere(int index, interruption *interrupt, unsigned variants)
{
	uint64_t random = test_seed() + (uint64_t)index;
	unsigned reached = 0;

	expect(variants > 0);
	if (!operation_begin(index))
		return;
	find_points();

	unsigned variant = (unsigned)random_below(&random, variants);
	unsigned stride = trial_is_durable() && !long_mode() ? point_count / DURABLE_SAMPLE + 1 : 1;

	for (unsigned number = (unsigned)random_below(&random, stride); number < point_count;
	     number += stride) {
		bool hit = false;

		for (unsigned round = 0; round < (long_mode() ? variants : 1); round++)
			hit |= try_point(number, interrupt, variant++ % variants);
		reached += hit;
	}
	describe_trial("to reach its points");
	/* The end is always reached, and a path that depends on the clock may not be. */
	expect(2 * reached * stride > point_count);
	operation_end(reached, point_count);
}
