/*
 * What the Check suites share, main() included. A suite defines add_tests() and nothing else.
 *
 * Each test runs in a process of its own, in an empty current folder, with test_pool attached to
 * a new pool. Afterwards that pool must pass bp_check() and detach, so no page may stay held.
 * The folder, the children and every pool whose name starts with test_pool_name go away however
 * the test ends.
 *
 * BUFPOOL_TEST_SEED selects the random numbers, and BUFPOOL_TEST_LONG=1 makes loops longer.
 */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <check.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "bufpool-admin.h"

#define PAGE ((size_t)4096) /* This is the page size of a new test's pool. */
#define BUFFERS 128U	    /* That pool has this many buffers. */
#define NOBODY 65534	    /* The user and group to which a test drops. */
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

extern bp_pool *test_pool; /* A test that detaches it sets it to NULL. */
extern char test_pool_name[];

void add_tests(TCase *tests);
/* Runs a test once for each row of an array, whose index is Check's _i. */
#define add_table_test(tests, test, table) tcase_add_loop_test(tests, test, 0, COUNT_OF(table))

/*
 * Assertions. Unlike Check's own they make no system call when they hold, and add bp_errmsg() and
 * the seed when they do not. Threads and children may use them.
 */
struct site {
	const char *file;
	int line;
	const char *text;
};
#define SITE(text) ((struct site){__FILE__, __LINE__, text})

#define expect(condition) expect_at(SITE(#condition), (condition))
#define expect_eq(value, wanted) expect_eq_at(SITE(#value), (int64_t)(value), (int64_t)(wanted))
#define expect_ok(call) expect_eq_at(SITE(#call), (call), 0)
#define expect_error(call, error) expect_error_at(SITE(#call), (clear_message(), (call)), (error))
/* This checks the result of an earlier call. */
#define expect_failed(result, error) expect_error_at(SITE(#result), (result), (error))
#define expect_message(part) expect_message_at(SITE("bp_errmsg()"), (part))

_Noreturn void fail_at(struct site site, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void expect_eq_at(struct site site, int64_t value, int64_t wanted);
/* Clears bp_errmsg(), so that an earlier error's message cannot pass for the next one's. */
void clear_message(void);
void expect_error_at(struct site site, int64_t result, int error);
void expect_message_at(struct site site, const char *part);

static inline void expect_at(struct site site, bool holds)
{
	if (!holds)
		fail_at(site, "is false");
}

/* Prints a line that starts with "SKIP: ". The test then returns. */
void report_skip(const char *reason);

uint64_t test_seed(void);
/* Returns the count, or many times that in the long mode. */
unsigned test_rounds(unsigned count);
/* `state` starts as test_seed() plus anything that tells the users of random numbers apart. */
uint64_t random_below(uint64_t *state, uint64_t limit);

/* The test's own process */

uint64_t clock_milliseconds(void);
/* Returns the number of open fds plus a constant, so only differences have a meaning. */
int count_fds(void);
/* Returns the absolute path of a file in the build tree. It is valid until the next call. */
const char *build_path(const char *relative);
/* Reports a skip and returns false if the program is not in PATH. */
bool require_program(const char *name);

/* Pools */

/* Checks and removes test_pool, then makes another. Fields left zero are as for a new test. */
void replace_pool(struct bp_config config);
void use_pool_of(uint64_t buffers);
/* Returns the name of a further pool, valid until the next call. */
const char *other_pool_name(const char *suffix);
/* Creates and attaches a further pool like a new test's. */
bp_pool *other_pool(const char *suffix);
bp_pool *attach_again(void);
/* Returns the path of a pool's segment, valid until the next call. */
const char *segment_path(const char *name);
/* Returns the memory that test_pool's segment takes, attached or not. */
int64_t segment_bytes(void);
uint64_t stat_of(const char *name);
void expect_sound(bp_pool *pool);
void fail_on_problem(const char *problem, void *arg);
/* Checks and detaches test_pool, if attached. The pool itself stays. */
void detach_test_pool(void);
/* Returns once `count` threads of process `pid`, or of any for 0, sleep in test_pool. */
void await_blocked(pid_t pid, int count);
/*
 * Returns the bp_files() entry, less its path, of the file whose path ends in /name. The file must
 * be listed.
 */
struct bp_file_info info_of(const char *name);

/* Patterns: each byte depends on its offset in the file and on a version. */

#define ZEROS 0U    /* This version is all zeros. No other has a zero byte. */
#define ORIGINAL 1U /* open_pages() makes files of this version. */
#define CHANGED 2U

void fill_pattern(void *data, uint64_t offset, size_t length, unsigned version);
void fill_page(const bp_page *page, unsigned version);
/* Gets, fills and puts `count` pages. */
void change_pages(bp_file *file, uint64_t first, uint64_t count, unsigned version);
void write_pattern(bp_file *file, uint64_t offset, size_t length, unsigned version);
/* These four bypass the pool. make_file() keeps the inode of a file that exists. */
void make_file(const char *path, uint64_t bytes, unsigned version);
int64_t stored_size(const char *path);
void read_stored(const char *path, void *data, uint64_t offset, size_t length);
void write_stored(const char *path, const void *data, uint64_t offset, size_t length);
/* As touch(1), and makes sure that the modification time differs from the one before. */
void touch_file(const char *path);
/* Reports a skip and returns false if the file system has no direct I/O. */
bool direct_works(void);

bp_file *open_file(const char *path, unsigned flags);
/* Makes a file of ORIGINAL pages and opens it with BP_RDWR. */
bp_file *open_pages(const char *path, uint64_t pages);
/* Pushes every page that is not held out of test_pool. */
void evict_everything(void);
/* A child makes the file's first pages CHANGED, and ends without closing it. */
void leave_changes(const char *path, uint64_t pages);
/* Gets a page with BP_NOWAIT and puts it. Returns what the get did. */
int try_page(bp_file *file, uint64_t number, unsigned mode);
/* This callback for bp_verify() sets the page's bit in the unsigned that `arg` points to. */
void note_bad_page(uint64_t page, void *arg);

/*
 * These check for a pattern in memory, in a held page, through bp_get(), through bp_pread(), and in
 * the file itself.
 */
#define expect_pattern(...) expect_pattern_at(SITE("memory"), __VA_ARGS__)
#define expect_held(...) expect_held_at(SITE("held page"), __VA_ARGS__)
#define expect_pages(...) expect_pages_at(SITE("bp_get()"), __VA_ARGS__)
#define expect_read(...) expect_read_at(SITE("bp_pread()"), __VA_ARGS__)
#define expect_stored(...) expect_stored_at(SITE("stored file"), __VA_ARGS__)

void expect_pattern_at(struct site site, const void *data, uint64_t offset, size_t length,
		       unsigned version);
void expect_held_at(struct site site, const bp_page *page, unsigned version);
void expect_pages_at(struct site site, bp_file *file, uint64_t first, uint64_t count,
		     unsigned version);
void expect_read_at(struct site site, bp_file *file, uint64_t offset, size_t length,
		    unsigned version);
void expect_stored_at(struct site site, const char *path, uint64_t offset, size_t length,
		      unsigned version);

/* Children: forked processes that the test steps through pipes. */

struct child {
	pid_t pid;
	int resume_fd;
	int paused_fd;
};

/* The child exits with status 0 when `run` returns, without closing or detaching anything. */
struct child child_start(void (*run)(void *arg), void *arg);
/* As child_start(), and waits for its first child_pause(). */
struct child child_start_paused(void (*run)(void *arg), void *arg);
/* As child_start() and child_join(). */
void child_run(void (*run)(void *arg), void *arg);
/* In the child: lets child_await() return, then waits for child_resume(). */
void child_pause(void);
void child_await(const struct child *child);
void child_resume(const struct child *child);
/* Waits for the child's exit, which must be with status 0. */
void child_join(struct child *child);
/* As child_resume() and child_join(). */
void child_finish(struct child *child);
/* Sends SIGKILL. The child must have been alive, and is gone on return. */
void child_kill(struct child *child);
/* Sends SIGSTOP. The child has stopped on return. */
void child_stop(const struct child *child);

/*
 * These start a child that gets a page, makes it CHANGED if the mode allows, pauses, and puts it.
 * On return a holder has the page, and a waiter sleeps for it.
 */
struct child start_holder(bp_file *file, uint64_t number, unsigned mode);
struct child start_waiter(bp_file *file, uint64_t number, unsigned mode);
/* Calls bp_sync(), in the form that child_start() takes. */
void sync_file(void *file);
/* These are for child_run(). They attach anew, and so have none of the parent's files open. */
void attach_and_checkpoint(void *unused);
void attach_and_evict(void *unused);

/*
 * Reports a skip and returns false under AddressSanitizer, whose allocator stays locked in a child
 * that is forked while another thread allocates.
 */
bool can_fork_beside_threads(void);
pthread_t thread_start(void *(*run)(void *arg), void *arg);
void *thread_join(pthread_t thread);
/* Returns zeroed memory that children share with the test. */
void *shared_memory(size_t bytes);

#endif
