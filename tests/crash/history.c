/* Running workloads on durable files under the recorder, beside a model. See history.h. */
#include "history.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRAILER 8
#define NO_MOMENT SIZE_MAX

struct image {
	bool exists;
	uint64_t length;
	unsigned char bytes[HISTORY_PAGES * PAGE]; /* Zeros follow the length. */
};

static struct history *running;
static char watched[32];

/* Each process of a workload has its own of these. */
static struct image images[FILES];
static bp_pool *pool;
static bp_file *handles[FILES];
static struct action doom;
static uint64_t noise;

static const char *path_in(const char *folder, int file)
{
	static char paths[FILES][64];

	(void)snprintf(paths[file], sizeof(paths[file]), "%s/%c", folder, 'a' + file);
	return paths[file];
}

static unsigned flags_of(const struct history *history, int file)
{
	return history->setup.flags & ~(file == A ? 0 : BP_CHECKSUM);
}

static size_t usable(const struct history *history, int file)
{
	return flags_of(history, file) & BP_CHECKSUM ? PAGE - TRAILER : PAGE;
}

static uint64_t pages_for(uint64_t bytes)
{
	return (bytes + PAGE - 1) / PAGE;
}

static uint64_t digest(void)
{
	uint64_t sum = 0;

	for (const struct image *image = images; image < images + FILES; image++) {
		sum += image->length + image->exists;
		sum = random_below(&sum, UINT64_MAX);
		for (uint64_t at = 0, word; at < image->length; at += sizeof(word)) {
			memcpy(&word, image->bytes + at, sizeof(word));
			sum = (sum ^ (sum >> 29) ^ word) * 0x9e3779b97f4a7c15U;
		}
	}
	return sum;
}

static int read_image(const struct history *history, bp_file *handle, int file)
{
	struct image *image = &images[file];
	int64_t length = bp_size(handle);
	int err = length < 0 || length > (int64_t)sizeof(image->bytes) ? -EFBIG : 0;
	bp_page page;

	image->exists = true;
	image->length = (uint64_t)length;
	for (uint64_t number = 0; err == 0 && number < pages_for(image->length); number++)
		if ((err = bp_get(handle, number, BP_READ, &page)) == 0) {
			memcpy(image->bytes + (number * PAGE), page.data, usable(history, file));
			expect_ok(bp_put(&page));
		}
	return err;
}

/* Fills the images from a folder. Durable handles stay open. */
static int read_images(const struct history *history, bp_pool *from, const char *folder,
		       unsigned flags)
{
	int err = 0;

	memset(images, 0, sizeof(images));
	for (int file = 0; file < FILES && err == 0; file++) {
		bp_file *handle;

		err = bp_open(from, path_in(folder, file), flags | flags_of(history, file),
			      &handle);
		if (err < 0) {
			err = err == -ENOENT ? 0 : err;
			continue;
		}
		err = read_image(history, handle, file);
		if (flags & BP_DURABLE)
			handles[file] = handle;
		else
			expect_ok(bp_close(handle));
	}
	return err;
}

/* Returns the latest moment from `first` on that the images are at, and that the cut allows. */
static size_t find_moment(const struct history *history, size_t first, size_t cut)
{
	uint64_t found = digest();

	for (size_t i = history->moment_count; i-- > first;) {
		const struct moment *moment = &history->moments[i];

		if (moment->digest == found && moment->begun_at <= cut)
			return i;
		if (moment->synced_at <= cut)
			break;
	}
	return NO_MOMENT;
}

const char *history_judge(const struct history *history, size_t cut, const char *folder)
{
	if (read_images(history, test_pool, folder, BP_RDONLY) < 0)
		return bp_errmsg();
	if (find_moment(history, 0, cut) != NO_MOMENT)
		return NULL;
	for (size_t i = 0; i < history->moment_count; i++)
		if (history->moments[i].digest == digest())
			return "the files are as at a moment before the last sync, or after the "
			       "cut";
	return "the files are as at no moment";
}

enum call history_call_at(const struct history *history, size_t event)
{
	size_t i = history->call_count - 1;

	while (history->calls[i].begun_at > event)
		i--;
	return history->calls[i].call;
}

/* The model changes first, so that a death in the call finds its moment noted. */
static void note_moment(void)
{
	expect(running->moment_count < HISTORY_MOST);
	running->moments[running->moment_count++] =
		(struct moment){digest(), power_now(), SIZE_MAX};
}

static void note_synced(void)
{
	struct moment *last = &running->moments[running->moment_count - 1];

	if (last->synced_at == SIZE_MAX)
		last->synced_at = power_now();
}

static void note_call(enum call call)
{
	expect(running->call_count < HISTORY_MOST);
	running->calls[running->call_count].call = call;
	running->calls[running->call_count++].begun_at = power_now();
}

static void use(int file)
{
	if (handles[file] != NULL)
		return;
	enum call call = running->calls[running->call_count - 1].call;

	note_call(OPEN);
	if (!images[file].exists) {
		images[file].exists = true;
		note_moment();
	}
	expect_ok(bp_open(pool, path_in(watched, file),
			  BP_RDWR | BP_CREATE | BP_DURABLE | flags_of(running, file),
			  &handles[file]));
	note_call(call);
}

static void let_go(int file)
{
	bp_file *handle = handles[file];

	handles[file] = NULL;
	if (handle != NULL)
		expect_ok(bp_close(handle));
}

static void grow(int file, uint64_t length)
{
	if (images[file].length < length)
		images[file].length = length;
}

/* No byte is zero, so a partial last page grows to the end of the range in any mode. */
static void *scribble(int file, uint64_t offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		images[file].bytes[offset + i] = (unsigned char)(1 + random_below(&noise, 255));
	grow(file, offset + length);
	return images[file].bytes + offset;
}

/* The range is of any size, so that a write of the page may tear within it or beside it. */
static void change(int file, bp_page *page, unsigned mode)
{
	uint64_t base = page->number * PAGE;
	size_t at = random_below(&noise, usable(running, file) / 2);
	size_t length = 1 + random_below(&noise, usable(running, file) - at);

	if (mode == BP_OVERWRITE)
		memset(images[file].bytes + base, 0, PAGE);
	if (mode == BP_EDIT)
		expect_ok(bp_edit(page, at, length));
	memcpy((char *)page->data + at, scribble(file, base + at, length), length);
}

static void change_and_put(int file, bp_page *page, unsigned mode)
{
	change(file, page, mode);
	note_moment();
	expect_ok(bp_put(page));
}

static void reach(int file, uint64_t number)
{
	if (number < pages_for(images[file].length))
		return;
	grow(file, (number + 1) * PAGE);
	note_moment();
	expect_ok(bp_extend(handles[file], (number + 1) * PAGE));
}

static void do_put(const struct action *action)
{
	unsigned mode = action->call == OVERWRITE ? BP_OVERWRITE : BP_WRITE;
	bp_page page;

	reach(action->file, action->at);
	expect_ok(bp_get(handles[action->file], action->at, mode, &page));
	if (action->call == RELOCK) {
		change(action->file, &page, mode);
		note_moment();
		expect_ok(bp_relock(&page, BP_READ));
		mode = BP_EDIT;
		expect_ok(bp_relock(&page, mode));
	}
	change_and_put(action->file, &page, mode);
}

static void do_put_all(const struct action *action)
{
	int other = (action->file + 1) % FILES;
	bp_page pages[2];

	use(other);
	reach(action->file, action->at);
	reach(other, action->count);
	expect_ok(bp_get(handles[action->file], action->at, BP_EDIT, &pages[0]));
	expect_ok(bp_get(handles[other], action->count, BP_WRITE, &pages[1]));
	change(action->file, &pages[0], BP_EDIT);
	change(other, &pages[1], BP_WRITE);
	note_moment();
	expect_ok(bp_put_all((bp_page *[]){&pages[0], &pages[1]}, 2));
}

static void do_pwrite(const struct action *action)
{
	uint64_t end = action->at + action->count;

	for (uint64_t at = action->at, next; at < end; at = next) {
		next = pages_for(at + 1) * PAGE;
		scribble(action->file, at, (next < end ? next : end) - at);
		note_moment();
	}
	expect_eq(bp_pwrite(handles[action->file], images[action->file].bytes + action->at,
			    action->count, action->at),
		  action->count);
}

static void do_append(const struct action *action)
{
	uint64_t number = pages_for(images[action->file].length);
	bp_page page;

	if (number == HISTORY_PAGES)
		return;
	/* The file has the zeroed page before its put. */
	grow(action->file, (number + 1) * PAGE);
	note_moment();
	expect_ok(bp_append(handles[action->file], &page));
	expect_eq(page.number, number);
	change_and_put(action->file, &page, BP_WRITE);
}

static void do_scan(const struct action *action)
{
	unsigned mode = action->call == LOAD ? BP_OVERWRITE : BP_WRITE;
	bp_scan *scan;
	bp_page page;
	int result;

	if (mode == BP_WRITE)
		reach(action->file, action->at);
	expect_ok(bp_scan_open(handles[action->file], action->at, action->count, mode, 4, &scan));
	while ((result = bp_scan_next(scan, &page)) == 1) {
		if (mode == BP_OVERWRITE)
			grow(action->file, (page.number + 1) * PAGE);
		change_and_put(action->file, &page, mode);
	}
	expect_ok(result);
	expect_ok(bp_scan_close(scan));
}

static void do_resize(const struct action *action)
{
	struct image *image = &images[action->file];
	uint64_t length =
		usable(running, action->file) < PAGE ? pages_for(action->at) * PAGE : action->at;

	grow(action->file, length);
	if (action->call == TRUNCATE) {
		memset(image->bytes + length, 0, image->length - length);
		image->length = length;
	}
	note_moment();
	expect_ok((action->call == TRUNCATE ? bp_truncate : bp_extend)(handles[action->file],
								       length));
}

static void do_rename(const struct action *action)
{
	int from = action->file;
	int to = B + C - from;

	images[to] = images[from];
	memset(&images[from], 0, sizeof(images[from]));
	note_moment();
	expect_ok(bp_rename(pool, path_in(watched, from), path_in(watched, to)));
	let_go(to);
	handles[to] = handles[from];
	handles[from] = NULL;
}

static void do_unlink(const struct action *action)
{
	memset(&images[action->file], 0, sizeof(images[action->file]));
	note_moment();
	expect_ok(bp_unlink(pool, path_in(watched, action->file)));
	let_go(action->file);
}

static void do_sync(const struct action *action)
{
	expect_ok(action->call == SYNC ? bp_sync(handles[action->file]) : bp_checkpoint(pool));
	note_synced();
}

/* The last close of a file stores it, and the journal too. */
static void do_close(const struct action *action)
{
	let_go(action->file);
	note_synced();
}

/* A plain write is whole only within a sector, and has no order with the puts that are unsynced. */
static void do_plain(const struct action *action)
{
	int file = action->file;
	bp_file *plain;

	if (images[file].length < PAGE)
		return;
	if (handles[A] != NULL || handles[B] != NULL || handles[C] != NULL) {
		use(file);
		note_call(CLOSE);
		do_close(action);
		note_call(PLAIN);
	}
	expect_ok(bp_open(pool, path_in(watched, file), BP_RDWR | flags_of(running, file), &plain));
	scribble(file, 0, 512);
	note_moment();
	expect_eq(bp_pwrite(plain, images[file].bytes, 512, 0), 512);
	if (action->count) {
		expect_ok(bp_sync(plain));
		note_synced();
	}
	expect_ok(bp_close(plain));
	use(file);
}

static void die(void)
{
	running->lost = doom.call == LOSE;
	_exit(0);
}

static void count_down(const struct power_event *event)
{
	if (event->kind == doom.at && --doom.count == 0)
		die();
}

static void do_die(const struct action *action)
{
	doom = *action;
	if (doom.count == 0)
		die();
	power_hook = count_down;
}

static void (*const performers[CALLS])(const struct action *) = {
	[PUT] = do_put,	      [OVERWRITE] = do_put,   [PUT_ALL] = do_put_all, [RELOCK] = do_put,
	[PWRITE] = do_pwrite, [APPEND] = do_append,   [CHANGE] = do_scan,     [LOAD] = do_scan,
	[EXTEND] = do_resize, [TRUNCATE] = do_resize, [RENAME] = do_rename,   [UNLINK] = do_unlink,
	[SYNC] = do_sync,     [CHECKPOINT] = do_sync, [CLOSE] = do_close,     [PLAIN] = do_plain,
	[DIE] = do_die,	      [LOSE] = do_die,
};

/* Goes on from the moment that the last process has left. Later ones have never happened. */
static void recover(void)
{
	/* A durable open would sync the folder itself, and hide whether the recovery has. */
	bool plain =
		running->lost && running->next[-1].call == LOSE && running->next[-1].count == 0;

	note_call(RECOVER);
	expect_ok(read_images(running, pool, watched, plain ? BP_RDONLY : BP_RDWR | BP_DURABLE));

	size_t moment = find_moment(running, running->lost ? 0 : running->settled, power_now());

	expect(moment != NO_MOMENT);
	running->moment_count = moment + 1;
}

static void live(void *unused)
{
	(void)unused;
	noise = (test_seed() << 32) + running->call_count;
	expect_ok(bp_attach(other_pool_name(watched), &pool));
	recover();
	while (running->next->call != END) {
		const struct action *action = running->next++;

		running->settled = running->moment_count - 1;
		note_call(action->call);
		if (action->call < PLAIN)
			use(action->file);
		if (performers[action->call] != NULL)
			performers[action->call](action);
	}
}

static void run_checkpoints(void *stop)
{
	expect_ok(bp_attach(other_pool_name(watched), &pool));
	while (!*(_Atomic bool *)stop) {
		expect_ok(bp_checkpoint(pool));
		(void)usleep(5000);
	}
}

static void run_process(const struct setup *setup)
{
	_Atomic bool *stop = shared_memory(sizeof(*stop));
	struct child rival = {0};

	if (setup->rival)
		rival = child_start(run_checkpoints, (void *)stop);
	child_run(live, NULL);
	*stop = true;
	if (setup->rival)
		child_join(&rival);
}

static void make_segment(const struct setup *setup)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .page_size = PAGE,
				   .size_bytes = setup->buffers * PAGE};
	bp_pool *made;

	expect_ok(bp_create(other_pool_name(watched), &config, 0));
	expect_ok(bp_attach(other_pool_name(watched), &made));
	if (setup->journal_size)
		expect_ok(bp_set(made, "journal_size", setup->journal_size));
	expect_ok(bp_detach(made));
}

struct history *history_run(const struct setup *setup, const struct action *script)
{
	static unsigned runs;
	/*
	 * LeakSanitizer does not look into shared memory, so the latest record is named here too.
	 */
	static volatile struct power_record latest __attribute__((unused));

	(void)snprintf(watched, sizeof(watched), "run%u", runs++);
	power_watch(watched);
	running = shared_memory(sizeof(*running));
	running->setup = *setup;
	running->next = script;
	memset(images, 0, sizeof(images));
	note_moment();
	make_segment(setup);
	for (run_process(setup); running->next->call != END; run_process(setup))
		if (running->lost) {
			expect_ok(unlink(segment_path(other_pool_name(watched))));
			make_segment(setup);
		}
	expect_ok(unlink(segment_path(other_pool_name(watched))));
	running->record = power_load();
	latest = running->record;
	/* The library calls it only to hear of errors here, and it would hide a missing sync. */
	for (size_t i = 0; i < running->record.count; i++)
		running->record.steps[i].ignored =
			running->record.steps[i].event->kind == POWER_SYNC_ALL;
	power_note_syncs(&running->record);
	return running;
}
