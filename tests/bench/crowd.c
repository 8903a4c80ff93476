/* Starts and stops idle users of a pool. */
#include "crowd.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/wait.h>

static sem_t has_read;

uint32_t shrunk(uint32_t count)
{
	uint32_t divisor = setting_or("SHRINK", 1, 100);

	return (count + divisor - 1) / divisor;
}

void create_pool(uint32_t pages, uint32_t max_files, uint32_t max_threads)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = (uint64_t)pages * CROWD_PAGE,
				   .page_size = CROWD_PAGE,
				   .max_files = max_files,
				   .max_threads = max_threads};
	struct rlimit limit;

	/* One process may open thousands of files. */
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	must(bp_create(NULL, &config, 0));
}

/* bp_truncate() would reserve the space on disk. */
static void make_sparse(const char *path, off_t bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || (lseek(fd, 0, SEEK_END) < bytes && ftruncate(fd, bytes) < 0))
		die("cannot make the file %s", path);
	close(fd);
}

bp_file *open_pages(bp_pool *pool, const char *path, uint64_t pages)
{
	bp_file *file;

	if (pages)
		make_sparse(path, (off_t)(pages * CROWD_PAGE));
	must(bp_open(pool, path, BP_RDWR | BP_CREATE, &file));
	return file;
}

void touch_pages(bp_file *file, uint64_t first, uint64_t count, unsigned mode)
{
	bp_page page;

	for (uint64_t number = first; number < first + count; number++) {
		must(bp_get(file, number, mode, &page));
		if (mode == BP_EDIT)
			must(bp_edit(&page, 0, 1));
		must(bp_put(&page));
	}
}

uint64_t cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static void *read_and_idle(void *file)
{
	touch_pages(file, 0, CROWD_FILE_PAGES, BP_READ);
	sem_post(&has_read);
	for (;;)
		pause();
	return NULL;
}

static _Noreturn void join_crowd(const struct crowd *crowd, uint32_t member)
{
	bp_pool *pool;
	pthread_t thread;
	char path[32];

	must(bp_attach(NULL, &pool));

	bp_file *shared = open_pages(pool, CROWD_FILE, CROWD_FILE_PAGES);

	touch_pages(shared, 0, CROWD_FILE_PAGES, BP_READ);
	for (uint32_t i = 0; i < crowd->handles; i++) {
		snprintf(path, sizeof(path), "crowd-%u",
			 (member * crowd->handles + i) % crowd->files);
		open_pages(pool, path, 0);
	}
	sem_init(&has_read, 0, 0);
	for (uint32_t i = 0; i < crowd->threads; i++)
		if (pthread_create(&thread, NULL, read_and_idle, shared) != 0 ||
		    sem_wait(&has_read) < 0)
			die("cannot start idle thread %u", i);
	for (;;)
		raise(SIGSTOP);
}

void crowd_start(struct crowd *crowd)
{
	int status;

	crowd->pids = calloc(crowd->processes, sizeof(*crowd->pids));
	if (!crowd->pids)
		die("out of memory");
	for (uint32_t member = 0; member < crowd->processes; member++) {
		if ((crowd->pids[member] = spawn()) == 0)
			join_crowd(crowd, member);
		if (waitpid(crowd->pids[member], &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
			die("an idle process failed");
	}
}

void crowd_stop(struct crowd *crowd)
{
	for (uint32_t member = 0; member < crowd->processes; member++)
		kill(crowd->pids[member], SIGKILL);
	for (uint32_t member = 0; member < crowd->processes; member++)
		waitpid(crowd->pids[member], NULL, 0);
	free(crowd->pids);
}
