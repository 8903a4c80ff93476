/* The kernel's cache, with no lock: by pread() or read(), and mapped, which is the floor. */
#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define READ_PAGES 16

static int fd;
static volatile uint64_t *mapped;

static void open_data(void)
{
	fd = open(DATA_FILE, O_RDWR | O_NOATIME);
	if (fd < 0)
		die("cannot open %s: %s", DATA_FILE, strerror(errno));
}

static uint64_t read_by_call(uint32_t page, uint32_t word)
{
	static _Alignas(4096) uint64_t words[PAGE_WORDS];

	if (pread(fd, words, sizeof(words), (off_t)page * PAGE_BYTES) != sizeof(words))
		die("pread: %s", strerror(errno));
	return words[word];
}

static void write_by_call(uint32_t page, uint32_t word, uint64_t value)
{
	if (pwrite(fd, &value, sizeof(value), (off_t)word_index(page, word) * 8) != sizeof(value))
		die("pwrite: %s", strerror(errno));
}

static void work_by_call(const struct workload *workload, struct control *control, uint32_t worker)
{
	open_data();
	workload_run(workload, &(struct operations){read_by_call, write_by_call, wrong_word},
		     control, worker);
}

const struct peer peer_pread = {.name = "pread", .work = work_by_call};

/* It reads the same pages as peer_bufpool_scan. */
static void work_in_order(const struct workload *workload, struct control *control, uint32_t worker)
{
	static _Alignas(4096) uint64_t words[READ_PAGES][PAGE_WORDS];

	open_data();
	control_await_start(control);
	for (uint64_t done = 0; control_report(control, worker, done); done += READ_PAGES) {
		uint32_t first = (uint32_t)(done % (workload->pages - workload->pool_pages));

		if ((first == 0 && lseek(fd, 0, SEEK_SET) < 0) ||
		    read(fd, words, sizeof(words)) != sizeof(words))
			die("read: %s", strerror(errno));
		for (uint32_t i = 0; i < READ_PAGES; i++)
			if ((uint32_t)words[i][0] != word_index(first + i, 0))
				wrong_word(first + i, 0);
	}
}

const struct peer peer_read = {.name = "read", .work = work_in_order};

static uint64_t read_mapped(uint32_t page, uint32_t word)
{
	return mapped[word_index(page, word)];
}

static void write_mapped(uint32_t page, uint32_t word, uint64_t value)
{
	mapped[word_index(page, word)] = value;
}

static void work_mapped(const struct workload *workload, struct control *control, uint32_t worker)
{
	open_data();
	mapped = mmap(NULL, (size_t)workload->pages * PAGE_BYTES, PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_POPULATE, fd, 0);
	if (mapped == MAP_FAILED)
		die("mmap: %s", strerror(errno));
	workload_run(workload, &(struct operations){read_mapped, write_mapped, wrong_word}, control,
		     worker);
}

const struct peer peer_mmap = {.name = "mmap", .work = work_mapped};
