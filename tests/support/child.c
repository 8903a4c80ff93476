/* Processes and threads that play the other workers. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * In a child, this holds its ends of the pipes. Check kills what is left of a test's process group.
 */
static struct child self;

struct child child_start(void (*run)(void *arg), void *arg)
{
	int resume[2];
	int paused[2];

	expect_ok(pipe2(resume, O_CLOEXEC));
	expect_ok(pipe2(paused, O_CLOEXEC));
	pid_t pid = fork();
	expect(pid >= 0);
	expect_ok(close(resume[pid == 0 ? 1 : 0]));
	expect_ok(close(paused[pid == 0 ? 0 : 1]));
	if (pid == 0) {
		self = (struct child){.resume_fd = resume[0], .paused_fd = paused[1]};
		run(arg);
		_exit(0);
	}
	return (struct child){.pid = pid, .resume_fd = resume[1], .paused_fd = paused[0]};
}

struct child child_start_paused(void (*run)(void *arg), void *arg)
{
	struct child child = child_start(run, arg);

	child_await(&child);
	return child;
}

void child_run(void (*run)(void *arg), void *arg)
{
	struct child child = child_start(run, arg);

	child_join(&child);
}

void child_pause(void)
{
	char byte;

	if (write(self.paused_fd, "", 1) != 1 || read(self.resume_fd, &byte, 1) != 1)
		_exit(1);
}

void child_await(const struct child *child)
{
	char byte;

	if (read(child->paused_fd, &byte, 1) != 1)
		fail_at(SITE("a child"), "ended before its pause");
}

void child_resume(const struct child *child)
{
	expect_eq(write(child->resume_fd, "", 1), 1);
}

static int reap(struct child *child)
{
	int status = 0;

	expect_eq(waitpid(child->pid, &status, 0), child->pid);
	expect_ok(close(child->resume_fd));
	expect_ok(close(child->paused_fd));
	child->pid = 0;
	return status;
}

void child_join(struct child *child)
{
	int status = reap(child);

	if (status != 0)
		fail_at(SITE("a child"), "ended with wait status %#x", (unsigned)status);
}

void child_finish(struct child *child)
{
	child_resume(child);
	child_join(child);
}

void child_kill(struct child *child)
{
	expect(child->pid > 0);
	expect_ok(kill(child->pid, SIGKILL));
	int status = reap(child);
	expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void child_stop(const struct child *child)
{
	int status = 0;

	expect(child->pid > 0);
	expect_ok(kill(child->pid, SIGSTOP));
	expect_eq(waitpid(child->pid, &status, WUNTRACED), child->pid);
	expect(WIFSTOPPED(status));
}

struct wanted_page {
	bp_file *file;
	uint64_t number;
	unsigned mode;
};

static void hold_page(void *arg)
{
	const struct wanted_page *wanted = arg;
	bp_page page;

	expect_ok(bp_get(wanted->file, wanted->number, wanted->mode, &page));
	if (wanted->mode == BP_EDIT)
		expect_ok(bp_edit(&page, 0, bp_page_size(test_pool)));
	if (wanted->mode != BP_READ && wanted->mode != BP_PIN)
		fill_page(&page, CHANGED);
	child_pause();
	expect_ok(bp_put(&page));
}

struct child start_holder(bp_file *file, uint64_t number, unsigned mode)
{
	return child_start_paused(hold_page, &(struct wanted_page){file, number, mode});
}

struct child start_waiter(bp_file *file, uint64_t number, unsigned mode)
{
	struct child child = child_start(hold_page, &(struct wanted_page){file, number, mode});

	await_blocked(child.pid, 1);
	return child;
}

bool can_fork_beside_threads(void)
{
#ifdef __SANITIZE_ADDRESS__
	report_skip("AddressSanitizer's allocator does not survive a fork beside busy threads");
	return false;
#else
	return true;
#endif
}

pthread_t thread_start(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;

	expect_ok(pthread_create(&thread, NULL, run, arg));
	return thread;
}

void *thread_join(pthread_t thread)
{
	void *result = NULL;

	expect_ok(pthread_join(thread, &result));
	return result;
}

void *shared_memory(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	expect(memory != MAP_FAILED);
	return memory;
}

void sync_file(void *file)
{
	expect_ok(bp_sync(file));
}

void attach_and_checkpoint(void *unused)
{
	(void)unused;
	/* In another folder, the checkpoint cannot rely on the opener's relative paths. */
	expect_ok(chdir("/"));
	expect_ok(bp_checkpoint(attach_again()));
}

void attach_and_evict(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	evict_everything();
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* LeakSanitizer aborts at the exit of a child that has hidden /proc from itself. */
int __lsan_is_turned_off(void)
{
	return access("/proc/self/task", R_OK) < 0;
}
#endif
