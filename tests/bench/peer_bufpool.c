/* bufpool through its public interface, with every default, and bgwriter running. */
#include "peer.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

#define IDLE_THREADS 1000

static bp_pool *pool;
static bp_file *file;

static void open_data(void)
{
	must(bp_attach(NULL, &pool));
	must(bp_open(pool, DATA_FILE, BP_RDWR, &file));
}

static uint64_t read_word(uint32_t number, uint32_t word)
{
	bp_page page;

	must(bp_get(file, number, BP_READ, &page));

	uint64_t value = ((uint64_t *)page.data)[word];

	must(bp_put(&page));
	return value;
}

static void edit_word(uint32_t number, uint32_t word, uint64_t value)
{
	bp_page page;

	must(bp_get(file, number, BP_EDIT, &page));
	must(bp_edit(&page, word * sizeof(value), sizeof(value)));
	((uint64_t *)page.data)[word] = value;
	must(bp_put(&page));
}

static void set_up(const struct workload *workload)
{
	pool_start((uint64_t)workload->pool_pages * PAGE_BYTES);
}

static void work(const struct workload *workload, struct control *control, uint32_t worker)
{
	open_data();
	workload_run(workload, &(struct operations){read_word, edit_word, wrong_word}, control,
		     worker);
	must(bp_detach(pool));
}

const struct peer peer_bufpool = {"bufpool", set_up, pool_stop, work, false};

static uint64_t copy_page(uint32_t number, uint32_t word)
{
	static _Alignas(4096) uint64_t words[PAGE_WORDS];

	must(bp_pread(file, words, sizeof(words), (uint64_t)number * PAGE_BYTES));
	return words[word];
}

static void write_page(uint32_t number, uint32_t word, uint64_t value)
{
	bp_page page;

	must(bp_get(file, number, BP_WRITE, &page));
	((uint64_t *)page.data)[word] = value;
	must(bp_put(&page));
}

static void work_whole(const struct workload *workload, struct control *control, uint32_t worker)
{
	open_data();
	workload_run(workload, &(struct operations){copy_page, write_page, wrong_word}, control,
		     worker);
	must(bp_detach(pool));
}

const struct peer peer_bufpool_whole = {"bufpool", set_up, pool_stop, work_whole, false};

static void work_scan(const struct workload *workload, struct control *control, uint32_t worker)
{
	bp_scan *scan;
	bp_page page;
	uint64_t done = 0;
	int got = 0;

	open_data();
	/* The pool starts full, as it would be in use. */
	must(bp_prefetch(file, workload->pages - workload->pool_pages, workload->pool_pages));
	control_await_start(control);
	while (got == 0) {
		must(bp_scan_open(file, 0, workload->pages - workload->pool_pages, BP_READ,
				  BP_RING_AUTO, &scan));
		while ((got = bp_scan_next(scan, &page)) > 0) {
			if (*(uint32_t *)page.data != word_index((uint32_t)page.number, 0))
				wrong_word((uint32_t)page.number, 0);
			must(bp_put(&page));
			if (!control_report(control, worker, ++done))
				break;
		}
		must(got);
		must(bp_scan_close(scan));
	}
	must(bp_detach(pool));
}

const struct peer peer_bufpool_scan = {"bufpool", set_up, pool_stop, work_scan, false};

static pid_t crowd;
static sem_t has_read;

static void *read_once_and_idle(void *pages)
{
	for (uint32_t page = 0; page < *(uint32_t *)pages; page++)
		read_word(page, 0);
	sem_post(&has_read);
	for (;;)
		pause();
	return NULL;
}

/* Each of the threads has read every page that is in the pool when the round begins. */
static void set_up_crowded(const struct workload *workload)
{
	uint32_t pages =
		workload->pages < workload->pool_pages ? workload->pages : workload->pool_pages;
	int status;

	set_up(workload);
	crowd = spawn();
	if (crowd == 0) {
		pthread_t thread;

		open_data();
		sem_init(&has_read, 0, 0);
		for (int i = 0; i < IDLE_THREADS; i++)
			if (pthread_create(&thread, NULL, read_once_and_idle, &pages) != 0 ||
			    sem_wait(&has_read) < 0)
				die("cannot start idle thread %d", i);
		for (;;)
			raise(SIGSTOP);
	}
	if (waitpid(crowd, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
		die("the idle threads failed");
}

static void tear_down_crowded(void)
{
	kill(crowd, SIGKILL);
	waitpid(crowd, NULL, 0);
	pool_stop();
}

const struct peer peer_bufpool_crowded = {"bufpool", set_up_crowded, tear_down_crowded, work,
					  false};
