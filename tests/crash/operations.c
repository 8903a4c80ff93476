/* The operations that the crash suites interrupt, apart from those in operations_*.c. */
#include "operations.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"

#undef fail /* Check and the library both define this macro. */
#include "lib/admin/pagelist.h"
#include "lib/file/locks.h"
#include "lib/store/io.h"
#include "shm/table/dirty.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WRONG_BYTES (-EILSEQ)

/* Pages */

static void fill(const bp_page *page, unsigned first, unsigned cells, unsigned version)
{
	memcpy((char *)page->data + first * CELL, cell_bytes(version, 2 * page->number + first),
	       cells * CELL);
}

static int read_page(bp_file *file, uint64_t number, unsigned mode)
{
	bp_page page;
	int err = bp_get(file, number, mode, &page);

	if (err < 0)
		return err;
	bool right = memcmp((char *)page.data + CELL, cell_bytes(1, 2 * number + 1), 64) == 0;

	err = bp_put(&page);
	return right ? err : WRONG_BYTES;
}

static void load_a(void)
{
	static char bytes[TRIAL_BUFFERS * PAGE];

	expect(bp_pread(file_a, bytes, sizeof(bytes), 0) > 0);
}

static int read_a(void)
{
	return read_page(file_a, 1, BP_READ);
}

static int read_b(void)
{
	return read_page(file_b, 0, BP_READ);
}

/* Gets a page of `a`, and makes its second cell version 3. */
static int change(uint64_t number, unsigned mode, bp_page *page)
{
	int err = bp_get(file_a, number, mode, page);

	if (err == 0)
		fill(page, 1, 1, 3);
	return err;
}

static int write_page(void)
{
	bp_page page;
	int err = change(0, BP_WRITE, &page);

	return err < 0 ? err : leads_to(1, bp_put(&page));
}

static int overwrite_page(void)
{
	bp_page page;
	int err = change(1, BP_OVERWRITE, &page);

	return err < 0 ? err : leads_to(1, bp_put(&page));
}

static int undo_write(void)
{
	bp_page page;
	int err = change(0, BP_WRITE, &page);

	return err < 0 ? err : bp_undo(&page);
}

static int undo_overwrite(void)
{
	bp_page page;
	int err = change(1, BP_OVERWRITE, &page);

	return err < 0 ? err : bp_undo(&page);
}

static int give_up(bp_page *page, int err)
{
	expect_ok(bp_undo(page));
	return err;
}

static int edit_cell(bp_page *page, unsigned cell, unsigned version)
{
	int err = bp_edit(page, cell * CELL, CELL);

	if (err == 0)
		fill(page, cell, 1, version);
	return err;
}

/* The second edit of a cell must not replace the saved bytes. */
static int edit_page(void)
{
	bp_page page;
	int err = bp_get(file_a, 1, BP_EDIT, &page);

	if (err < 0)
		return err;
	for (unsigned edit = 0; edit < 3 && err == 0; edit++)
		err = edit_cell(&page, edit % 2, 2 + edit);
	return err < 0 ? give_up(&page, err) : leads_to(1, bp_put(&page));
}

/* A small first edit of a page that is dirty, and unread since, takes the fast path. */
static int edit_dirty_page(void)
{
	bp_page page;
	int err = bp_get(file_a, 0, BP_EDIT, &page);

	if (err < 0)
		return err;
	err = bp_edit(&page, CELL, 8);
	if (err == 0) {
		memcpy((char *)page.data + CELL, cell_bytes(3, 1), 8);
		err = edit_cell(&page, 1, 3);
	}
	return err < 0 ? give_up(&page, err) : leads_to(1, bp_put(&page));
}

static int put_all(void)
{
	bp_page written;
	bp_page overwritten;
	bp_page edited;
	int err = change(0, BP_WRITE, &written);

	if (err < 0)
		return err;
	err = change(1, BP_OVERWRITE, &overwritten);
	if (err < 0)
		return give_up(&written, err);
	err = bp_get(file_b, 0, BP_EDIT, &edited);
	if (err == 0 && (err = edit_cell(&edited, 0, 3)) < 0)
		give_up(&edited, err);
	if (err < 0)
		return give_up(&written, give_up(&overwritten, err));
	return leads_to(1, bp_put_all((bp_page *[]){&written, &overwritten, &edited}, 3));
}

static int relock(void)
{
	bp_page page;
	int err = bp_get(file_a, 0, BP_PIN, &page);

	if (err < 0)
		return err;
	if ((err = bp_relock(&page, BP_READ)) < 0 || (err = bp_relock(&page, BP_WRITE)) < 0)
		return give_up(&page, err);
	fill(&page, 1, 1, 2);
	if ((err = leads_to(1, bp_relock(&page, BP_EDIT))) < 0 ||
	    (err = edit_cell(&page, 1, 3)) < 0)
		return give_up(&page, err);
	if ((err = leads_to(2, bp_relock(&page, BP_READ))) < 0)
		return give_up(&page, err);
	return bp_put(&page);
}

/* Lengths and bytes */

static int append(void)
{
	bp_page page;
	int err = bp_size(file_a) > (int64_t)PAGE ? bp_get(file_a, 1, BP_WRITE, &page)
						  : all_or_nothing(1, bp_append(file_a, &page));

	if (err < 0)
		return err;
	fill(&page, 0, 2, 3);
	return leads_to(2, bp_put(&page));
}

static int truncate_to_3_cells(void)
{
	return all_or_nothing(1, bp_truncate(file_a, 3 * CELL));
}

/* The bytes that the truncation cut off must not come back when the file grows. */
static int shrink_and_grow(void)
{
	int err = truncate_to_3_cells();

	return err < 0 ? err : all_or_nothing(2, bp_truncate(file_a, 6 * CELL));
}

static int extend_to_5_cells(void)
{
	return all_or_nothing(1, bp_extend(file_a, 5 * CELL));
}

static int put_past_end(void)
{
	bp_page page;
	int err = change(1, BP_WRITE, &page);

	return err < 0 ? err : all_or_nothing(1, bp_put(&page));
}

static int edit_past_end(void)
{
	bp_page page;
	int err = bp_get(file_a, 1, BP_EDIT, &page);

	if (err < 0)
		return err;
	err = edit_cell(&page, 1, 3);
	return err < 0 ? give_up(&page, err) : all_or_nothing(1, bp_put(&page));
}

/* Pins page 2 of `a` through `holder`, and expects that a cut below it fails with `refusal`. */
static int truncate_pinned(bp_file *holder, bp_file *cutter, int refusal)
{
	bp_page page;
	int err = bp_get(holder, 2, BP_PIN, &page);

	if (err < 0)
		return err;
	err = bp_truncate(cutter, 3 * CELL);
	expect(err < 0);
	expect_ok(bp_put(&page));
	return err == -refusal ? 0 : err;
}

static int truncate_own_page(void)
{
	return truncate_pinned(file_a, file_a, EDEADLK);
}

static bp_pool *impatient_pool;
static bp_file *impatient_a;

static void attach_impatiently(void)
{
	impatient_pool = attach_again();
	expect_ok(bp_open(impatient_pool, "a", BP_RDWR, &impatient_a));
	expect_ok(bp_set_timeout(impatient_pool, 0));
}

static void detach_impatient(void)
{
	expect_ok(bp_set_timeout(impatient_pool, 20000));
	expect_ok(bp_detach(impatient_pool));
}

static int truncate_too_late(void)
{
	return truncate_pinned(file_a, impatient_a, ETIMEDOUT);
}

static int write_cells(uint64_t first, size_t cells)
{
	for (size_t done = 0; done < cells * CELL;) {
		ssize_t count = bp_pwrite(file_a, cell_bytes(3, first) + done, cells * CELL - done,
					  first * CELL + done);

		if (count < 0)
			return (int)count;
		done += (size_t)count;
	}
	return 0;
}

static int write_within(void)
{
	return leads_to(2, write_cells(1, 3));
}

static int write_past_end(void)
{
	return all_or_nothing(1, write_cells(3, 1));
}

/* Files */

static int close_file(bp_file **file)
{
	bp_file *closing = *file;

	*file = NULL;
	return bp_close(closing);
}

static void close_both(void)
{
	if (file_a)
		expect_ok(close_file(&file_a));
	if (file_b)
		expect_ok(close_file(&file_b));
}

static void load_and_close_both(void)
{
	load_a();
	expect_ok(read_b());
	close_both();
}

static int open_a(void)
{
	return file_a ? 0 : bp_open(test_pool, "a", BP_RDWR, &file_a);
}

static int close_a(void)
{
	int err = open_a();

	return err < 0 ? err : close_file(&file_a);
}

static int open_and_close(const char *path, unsigned flags)
{
	bp_file *file;
	int err = bp_open(test_pool, path, flags, &file);

	return err < 0 ? err : bp_close(file);
}

static int open_c(void)
{
	return open_and_close("c", BP_RDWR);
}

static int create_c(void)
{
	return leads_to(1, open_and_close("c", BP_RDWR | BP_CREATE));
}

static int unless_done(int err)
{
	return repeating && err == -ENOENT ? 0 : err;
}

static int rename_to_c(void)
{
	return leads_to(1, unless_done(bp_rename(test_pool, "a", "c")));
}

static int rename_over_b(void)
{
	return leads_to(1, unless_done(bp_rename(test_pool, "a", "b")));
}

static int unlink_b(void)
{
	return leads_to(1, unless_done(bp_unlink(test_pool, "b")));
}

static int unlink_and_close_b(void)
{
	int err = unlink_b();

	return err < 0 || !file_b ? err : close_file(&file_b);
}

static int sync_a(void)
{
	return bp_sync(file_a);
}

static int checkpoint(void)
{
	return bp_checkpoint(test_pool);
}

/* Warm restart */

#define OLD_LIST_BYTES 10

static int unless_failed(int64_t count)
{
	return count < 0 ? (int)count : 0;
}

static int save_list(void)
{
	return unless_failed(bp_save(test_pool, "list"));
}

static void make_old_list(void)
{
	make_file("list", OLD_LIST_BYTES, ORIGINAL);
}

static void check_list(bool done)
{
	if (!done && stored_size("list") == OLD_LIST_BYTES)
		return;
	int fd = open("list", O_RDONLY | O_CLOEXEC);

	expect_ok(list_read(fd, "list", NULL));
	close(fd);
}

static int evict_a(void)
{
	return unless_failed(bp_evict(test_pool, "a", NULL));
}

static void save_and_evict_a(void)
{
	load_a();
	expect_ok(save_list());
	expect_ok(evict_a());
}

/* Leaves no free buffer, so that warming has to evict. */
static void save_a_and_fill_pool(void)
{
	save_and_evict_a();
	expect_ok(close_a());
	expect_ok(unless_failed(bp_prewarm(test_pool, "flood", 0)));
}

static int load_list(void)
{
	return unless_failed(bp_load(test_pool, "list", NULL, NULL));
}

/* Pools */

static int create_pool(void)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = TRIAL_BUFFERS * PAGE,
				   .page_size = PAGE,
				   .max_threads = 2,
				   .max_files = 2};
	int result = bp_create(other_pool_name("new"), &config, repeating ? BP_IF_MISSING : 0);

	return result < 0 ? result : 0;
}

static void check_new_pool(bool done)
{
	bp_pool *pool;
	int err = bp_attach(other_pool_name("new"), &pool);

	if (err == -ENOENT && !done)
		return;
	expect_ok(err);
	expect_sound(pool);
	expect_ok(bp_detach(pool));
}

static int detach(void)
{
	bp_pool *pool = test_pool;

	test_pool = NULL;
	file_a = file_b = NULL;
	return bp_detach(pool);
}

static void leave_pool(void)
{
	expect_ok(detach());
}

/* A thread claims its slot only in the first call that needs one. */
static int attach(void)
{
	int err = test_pool ? 0 : bp_attach(test_pool_name, &test_pool);

	return err < 0 ? err : open_a();
}

static int attach_and_detach(void)
{
	int err = attach();

	return err < 0 ? err : detach();
}

/* The compressed tier */

/* Pins as many other pages as there are buffers. */
static void push_a_to_tier(void)
{
	bp_file *flood = open_file("flood", BP_RDONLY);
	bp_page pages[TRIAL_BUFFERS];

	load_a();
	for (int i = 0; i < TRIAL_BUFFERS; i++)
		expect_ok(bp_get(flood, i, BP_PIN, &pages[i]));
	for (int i = 0; i < TRIAL_BUFFERS; i++)
		expect_ok(bp_put(&pages[i]));
	expect_ok(bp_close(flood));
	/* Closing the file frees its buffers. */
	expect_ok(bp_close(open_file("flood", BP_RDONLY | BP_CHECKSUM)));
}

static int switch_tier_off_and_on(void)
{
	int err = bp_resize_tier(test_pool, 0);

	return err < 0 ? err : bp_resize_tier(test_pool, TRIAL_TIER);
}

/* Resizing */

/* This is the fewest buffers for which the hash chains are split. */
#define GROWN (PARTITIONS / 2 + 1)
#define UNSHRUNK (TRIAL_BUFFERS + 4)

static int grow_pool(void)
{
	return bp_resize(test_pool, GROWN * PAGE, 0, NULL, NULL);
}

/*
 * Splits the partitions that have no page, as a killed growth may have done, so that the test need
 * not visit their crash points.
 */
static void split_empty_partitions(void)
{
	struct segment *seg = &test_pool->seg;
	bool moves = false;

	if (repeating)
		return;
	make_file("sparse", 0, ZEROS);
	expect_ok(truncate("sparse", 128 * PAGE));

	bp_file *sparse = open_file("sparse", BP_RDONLY);

	load_a();
	for (uint64_t number = 0; number < 128; number += 16)
		expect_pages(sparse, number, 1, ZEROS);
	expect_ok(segment_reserve_tables(seg, GROWN));
	seg->header->buffer_top = GROWN;
	for (uint32_t index = 0; index < PARTITIONS; index++) {
		uint32_t id = seg->buckets[index];

		if (id)
			moves |= (hash_of(seg->buffers[id].tag) & PARTITIONS) != 0;
		else
			seg->header->bucket_masks[index] = 2 * PARTITIONS - 1;
	}
	expect(moves);
}

static int shrink_pool(void)
{
	return bp_resize(test_pool, TRIAL_BUFFERS * PAGE, 0, NULL, NULL);
}

/* Above the new size lie a page to be dropped, and those of `a`, one dirty, to be moved. */
static void put_a_on_top(void)
{
	bp_file *flood = open_file("flood", BP_RDONLY);

	expect_ok(bp_set_policy(test_pool, "lru"));
	expect_ok(evict_a());
	expect_pages(flood, 0, TRIAL_BUFFERS + 1, ZEROS);
	load_a();
	expect_pages(flood, 3, TRIAL_BUFFERS - 3, ZEROS);
	load_a();
	expect_eq(bp_pwrite(file_a, cell_bytes(2, 2), PAGE, PAGE), PAGE);
}

/* Repair: a third process has died, and the victim is the first to notice. */

static void hold_pages(void *unused)
{
	bp_page page;

	(void)unused;
	file_a = open_file("a", BP_RDWR);
	for (uint64_t number = 1; number <= 4; number++) {
		static const unsigned modes[] = {BP_WRITE, BP_WRITE, BP_OVERWRITE, BP_READ};

		expect_ok(bp_get(file_a, number, modes[number - 1], &page));
		if (modes[number - 1] != BP_READ)
			fill(&page, 0, 2, 5);
	}
}

static void die_holding_pages(void)
{
	child_run(hold_pages, NULL);
}

/* Leaves a buffer half taken off each list. */
static void hold_lists(void *unused)
{
	bp_file *file = open_file("a", BP_RDWR);
	struct thread *thread = &current_session->thread;
	struct header *header = thread->seg->header;
	struct file_entry *entry = file->entry;

	(void)unused;
	expect_ok(dirty_lock(thread, file->id));
	entry->dirty_step = (struct dirty_step){
		.buffer = entry->dirty_tail,
		.prev = thread->seg->links[entry->dirty_tail].dirty_prev,
		.others = entry->dirty_count - 1,
	};
	thread->seg->links[entry->dirty_step.prev].dirty_next = 0;
	expect_ok(freelist_lock(thread));
	header->free_others = header->free_count - 1;
	header->free_step = header->free_head;
	header->free_head = thread->seg->links[header->free_head].free_next;
	expect_ok(hash_lock(thread, tag_make(file->id, 0)));
}

static void die_holding_lists(void)
{
	child_run(hold_lists, NULL);
}

/*
 * Leaves the state of an extension that was killed after the file grew, but before its entry did.
 */
static void begin_extension(void *unused)
{
	bp_file *file = open_file("a", BP_RDWR);

	(void)unused;
	expect_ok(file_lock(current_session, file->id));
	file_set_size_state(file->entry, SIZE_EXTENDING);
	expect_ok(length_extend(current_session, file->id, 4 * CELL));
}

static void die_extending(void)
{
	child_run(begin_extension, NULL);
}

/* The length asked for is the one that the pool shows before the repair. */
static int truncate_dead_extension(void)
{
	return leads_to(2, bp_truncate(file_a, 3 * CELL));
}

static void change_d(void *unused)
{
	(void)unused;
	change_pages(open_file("d", BP_RDWR), 0, 1, 2);
}

static void die_with_d_dirty(void)
{
	child_run(change_d, NULL);
}

static void die_and_touch_d(void)
{
	die_with_d_dirty();
	touch_file("d");
	expect_error(open_and_close("d", BP_RDWR), ESTALE);
}

static int keep_d(void)
{
	return unless_failed(bp_keep(test_pool, "d"));
}

#define TIMES_16(text)                                                                             \
	text text text text text text text text text text text text text text text text
#define IN_TIER .tier = true, .prepare = push_a_to_tier, .shared = true
#define THROUGH .flags = BP_WRITE_THROUGH

/* clang-format off */
static const struct operation operations[] = {
	{"create pool", create_pool, .stored = "a=11", .check = check_new_pool},
	{"attach", attach, .stored = "a=11", .prepare = leave_pool},
	{"detach", attach_and_detach, .stored = "a=1111", {"a=1122"}, .stores = true},
	{"open", open_c, .stored = "a=11 c=111"},
	{"open again", open_a, .stored = "a=1111", {"a=1122"}, .prepare = close_both},
	{"open with a full table", open_c, .stored = "a=11 c=11 d=11", {"a=11 c=11 d=22"},
	 .meanwhile = die_with_d_dirty, .max_files = 2, .raises = "writes"},
	{"retire a clean entry", open_c, .stored = "a=1111 b=11 c=11", .prepare = load_and_close_both,
	 .max_files = 2},
	{"retire unsynced entries", open_c, .stored = "a=11 b=11 c=11", {"a=22 b=22 c=11"},
	 .prepare = close_both, .max_files = 2},
	{"create with a full table", create_c, .stored = "a=11 b=11", {"a=11 b=11", "a=11 b=11 c="},
	 .prepare = load_and_close_both, .max_files = 2},
	{"create file", create_c, .stored = "a=11", {"a=11", "a=11 c="}},
	{"close", close_a, .stored = "a=1111", {"a=1122"}, .shared = true},
	{"last close", close_a, .stored = "a=1111111", {"a=2222112"}, .stores = true},

	{"hit", read_a, .stored = "a=1111", .prepare = load_a, .shared = true, .raises = "hits"},
	{"miss", read_a, .stored = "a=1111", .shared = true, .raises = "misses"},
	{"clean eviction", read_b, .stored = "a=" TIMES_16("11") " b=11",
	 .prepare = load_a, .shared = true, .raises = "evictions"},
	{"dirty eviction", read_b, .stored = "a=" TIMES_16("11") " b=11", {"a=" TIMES_16("22") " b=11"},
	 .raises = "buffers_backend"},

	{"write", write_page, .stored = "a=11", {"a=11", "a=13"}, .shared = true},
	{"write a dirty page", write_page, .stored = "a=11", {"a=22", "a=23"}},
	{"edit a dirty page", edit_dirty_page, .stored = "a=1111", {"a=2211", "a=2311"}, .shared = true},
	{"edit", edit_page, .stored = "a=1111", {"a=2211", "a=2243"}, .prepare = load_a, .shared = true},
	{"overwrite", overwrite_page, .stored = "a=1111", {"a=1111", "a=1103"}, .shared = true},
	{"overwrite a dirty page", overwrite_page, .stored = "a=1111", {"a=1122", "a=1103"}},
	{"put_all", put_all, .stored = "a=1111 b=11", {"a=2211 b=11", "a=2303 b=31"}, .shared = true},
	{"undo", undo_write, .stored = "a=1111", {"a=1122"}, .shared = true},
	{"undo on a dirty page", undo_write, .stored = "a=11", {"a=22"}},
	{"undo an overwrite", undo_overwrite, .stored = "a=1111", .shared = true},
	{"relock", relock, .stored = "a=11", {"a=11", "a=12", "a=13"}, .shared = true},

	{"append", append, .stored = "a=11", {"a=22", "a=2200", "a=2233"}},
	{"append, shared", append, .stored = "a=11", {"a=11", "a=1100", "a=1133"},
	 .shared = true, .lands_late = true},
	{"truncate", truncate_to_3_cells, .stored = "a=11111111", {"a=22222211", "a=222"}},
	{"truncate and grow", shrink_and_grow, .stored = "a=11111111", {"a=11222211", "a=112", "a=112000"},
	 .prepare = load_a, .shared = true},
	{"truncate a held page", truncate_own_page, .stored = "a=11111111", {"a=11221122"}},
	{"truncate too late", truncate_too_late, .stored = "a=11111111", {"a=11221122"},
	 .prepare = attach_impatiently, .finish = detach_impatient},
	{"extend", extend_to_5_cells, .stored = "a=111", {"a=112", "a=11200"}},
	{"extend, shared", extend_to_5_cells, .stored = "a=111", {"a=112", "a=11200"},
	 .shared = true, .lands_late = true},
	{"put past the end", put_past_end, .stored = "a=111", {"a=111", "a=1113"}},
	{"edit past the end", edit_past_end, .stored = "a=111", {"a=112", "a=1123"},
	 .shared = true, .lands_late = true},
	{"sync a longer file", sync_a, .stored = "a=111", {"a=1122222"}, .stores = true},
	{"pwrite", write_within, .stored = "a=1111", {"a=1111", "a=1311", "a=1333"}},
	{"pwrite past the end", write_past_end, .stored = "a=111", {"a=112", "a=1123"}},
	{"write through", write_within, .stored = "a=1111", {"a=1111", "a=1311", "a=1333"},
	 THROUGH, .prepare = load_a, .shared = true, .stores = true},
	{"write through past the end", write_past_end, .stored = "a=111", {"a=111", "a=1113"},
	 THROUGH, .prepare = load_a, .shared = true, .stores = true},
	{"truncate through", truncate_to_3_cells, .stored = "a=111111", {"a=111111", "a=111"},
	 THROUGH, .prepare = load_a, .shared = true, .stores = true},

	{"rename", rename_to_c, .stored = "a=1111", {"a=1122", "c=1122"}},
	{"rename over", rename_over_b, .stored = "a=1111 b=11", {"a=1122 b=33", "b=1122"}},
	{"unlink", unlink_b, .stored = "a=11 b=11", {"a=11 b=22", "a=11"}, .prepare = close_both},
	{"unlink while open", unlink_and_close_b, .stored = "a=11 b=11", {"a=22 b=22", "a=22"}},

	{"sync", sync_a, .stored = "a=11111111", {"a=22221122"},
	 .shared = true, .stores = true, .raises = "fsyncs"},
	{"sync with checksums", sync_a, .stored = "a=0000", {"a=0022"}, .flags = BP_CHECKSUM, .stores = true},
	{"checkpoint", checkpoint, .stored = "a=1111 b=11", {"a=1122 b=22"},
	 .stores = true, .raises = "fsyncs"},
	{"keep", keep_d, .stored = "a=11 d=1111", {"a=11 d=2211"}, .meanwhile = die_and_touch_d,
	 .doubtful = true, .stores = true, .raises = "writes"},

	{"store in the tier", read_b, .stored = "a=" TIMES_16("11") " b=11",
	 .tier = true, .prepare = load_a, .shared = true, .raises = "compress_stores"},
	{"load from the tier", read_a, .stored = "a=1111", IN_TIER, .raises = "compress_hits"},
	{"overwrite in the tier", overwrite_page, .stored = "a=1111", {"a=1111", "a=1103"}, IN_TIER},
	{"write through the tier", write_within, .stored = "a=1111", {"a=1111", "a=1311", "a=1333"},
	 THROUGH, IN_TIER, .stores = true},
	{"truncate in the tier", shrink_and_grow, .stored = "a=111111", {"a=111111", "a=111", "a=111000"},
	 IN_TIER},
	{"resize the tier", switch_tier_off_and_on, .stored = "a=1111", IN_TIER},

	{"save", save_list, .stored = "a=1111", {"a=1122"},
	 .meanwhile = make_old_list, .check = check_list, .syncs_list = true},
	{"load", load_list, .stored = "a=1111", .prepare = save_and_evict_a, .shared = true, .raises = "reads"},
	{"load into a full pool", load_list, .stored = "a=1111", .prepare = save_a_and_fill_pool,
	 .raises = "evictions"},
	{"evict", evict_a, .stored = "a=1111", {"a=1122"}, .prepare = load_a, .shared = true,
	 .raises = "evictions"},

	{"grow", grow_pool, .stored = "a=1111", .prepare = split_empty_partitions,
	 .shared = true, .buffers = GROWN - 1, .resized = GROWN},
	{"shrink", shrink_pool, .stored = "a=111111", {"a=112211"}, .prepare = put_a_on_top,
	 .shared = true, .buffers = UNSHRUNK, .resized = TRIAL_BUFFERS, .raises = "evictions"},

	{"repair pages", read_a, .stored = "a=1111111111", {"a=1111221111"},
	 .meanwhile = die_holding_pages, .shared = true},
	{"repair lists", write_page, .stored = "a=111111", {"a=112222", "a=132222"},
	 .meanwhile = die_holding_lists, .shared = true},
	{"repair an append", truncate_dead_extension, .stored = "a=111", {"a=111", "a=1110", "a=111"},
	 .meanwhile = die_extending, .shared = true, .lands_late = true, .stores = true},

	{"durable put", write_page, .stored = "a=11", {"a=12", "a=13"}, DURABLE, .shared = true},
	{"durable put_all", put_all, .stored = "a=1111 b=11", {"a=1211 b=11", "a=1303 b=31"}, DURABLE,
	 .shared = true},
	{"durable append", append, .stored = "a=11", {"a=11", "a=1100", "a=1133"}, DURABLE,
	 .shared = true, .lands_late = true},
	{"durable extend", extend_to_5_cells, .stored = "a=111", {"a=112", "a=11200"}, DURABLE,
	 .shared = true},
	{"durable truncate", shrink_and_grow, .stored = "a=111111", {"a=111211", "a=111", "a=111000"},
	 DURABLE, .shared = true},
	{"durable sync", sync_a, .stored = "a=11", {"a=12"}, DURABLE, .raises = "journal_syncs"},
	{"durable rename", rename_over_b, .stored = "a=11 b=11", {"a=12 b=11", "b=12"}, DURABLE},
	{"durable unlink", unlink_b, .stored = "a=11 b=11", {"a=11 b=12", "a=11"}, DURABLE},
};
/* clang-format on */

int operation_count(void)
{
	return COUNT_OF(operations) + bulk_operation_count + durable_operation_count +
	       host_operation_count;
}

const struct operation *operation_at(int index)
{
	if (index < COUNT_OF(operations))
		return &operations[index];
	index -= COUNT_OF(operations);
	if (index < durable_operation_count)
		return &durable_operations[index];
	index -= durable_operation_count;
	return index < bulk_operation_count ? &bulk_operations[index]
					    : &host_operations[index - bulk_operation_count];
}
