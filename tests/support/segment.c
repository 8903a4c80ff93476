/* Builds the bare segment that the suites in tests/shm work on. */
#include "tests/support/segment.h"

#include "shm/base/liveness.h"
#include "shm/base/parts.h"
#include "shm/lock/pageword.h"
#include "shm/lock/wait.h"
#include "shm/pool/check.h"
#include "shm/pool/format.h"
#include "shm/pool/occupy.h"

#include <sys/mman.h>
#include <unistd.h>

/* Each actor plays a process of one thread. */
struct actor {
	struct thread thread;
	struct liveness liveness;
};

struct segment *bare;
struct thread *first;
struct thread *second;

struct thread *new_actor(void)
{
	static struct actor actors[4 * BARE_SLOTS];
	static int used;

	expect(used < COUNT_OF(actors));
	struct actor *actor = &actors[used++];
	struct thread *thread = &actor->thread;

	expect_ok(liveness_take(bare, &actor->liveness, false));
	expect_ok(slot_occupy(bare, actor->liveness.process, used, thread));
	expect_eq(hold_alloc(thread), 0);
	expect_eq(hold_alloc(thread), 1);
	wait_begin(thread, 0, true);
	return thread;
}

uint32_t actor_process(const struct thread *thread)
{
	return ((const struct actor *)thread)->liveness.process;
}

void actor_die(struct thread *thread)
{
	liveness_drop(bare, &((struct actor *)thread)->liveness);
}

static void set_up_segment(void)
{
	static struct segment segment;
	const struct preamble preamble = {
		.geometry = {PAGE, BARE_BUFFERS, BARE_SLOTS, BARE_FILES},
	};
	int fd = memfd_create("bare", MFD_CLOEXEC);

	bare = &segment;
	expect_ok(ftruncate(fd, (off_t)segment_length(&preamble.geometry, BARE_BUFFERS)));
	expect_ok(segment_map(bare, fd, &preamble));
	expect_ok(segment_format(bare, &preamble, BARE_BUFFERS, policy_by_name("clock")));
	first = new_actor();
	second = new_actor();
	for (uint32_t file = 1; file <= 2; file++) {
		struct file_identity identity = {.device = 1, .inode = file};

		expect_eq(file_find_free(bare), file);
		expect_ok(file_enter(bare, file, &identity, (struct folder_identity){0}, "/start",
				     1000 * PAGE));
	}
}

static void check_bare_segment(void)
{
	expect_ok(check_segment(new_actor(), fail_on_problem, NULL));
}

void use_bare_segment(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up_segment, check_bare_segment);
}

uint32_t tag_buffer(struct thread *thread, uint64_t tag)
{
	int id = freelist_take(thread, 0);

	expect(id > 0);
	expect_ok(hash_lock(thread, tag));
	hash_insert(bare, tag, id);
	hash_unlock(thread, tag);
	return id;
}

uint32_t load_buffer(uint64_t tag)
{
	uint32_t id = tag_buffer(first, tag);

	fill_pattern(buffer_data(bare, id), 0, PAGE, ORIGINAL);
	page_set_valid(&bare->buffers[id], true);
	policy_admit(&bare->policy, id, tag, true);
	page_unlock(first, 0);
	return id;
}

void drop_buffer(uint32_t id)
{
	expect(page_try_claim(first, 0, id));
	expect(page_try_empty(&bare->buffers[id]));
	expect_ok(hash_remove(first, id));
	freelist_give(first, 0);
}

int lock_to_read(struct thread *thread, uint32_t hold, uint32_t id, enum hold_kind kind)
{
	return page_lock_read(thread, hold, id, bare->buffers[id].tag, kind);
}

int lock_to_write(struct thread *thread, uint32_t hold, uint32_t id)
{
	return page_lock_write(thread, hold, id, bare->buffers[id].tag);
}

void make_dirty(uint32_t id)
{
	expect_ok(lock_to_write(first, 0, id));
	expect_ok(dirty_add(first, id));
	page_unlock(first, 0);
}
