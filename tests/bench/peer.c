/* Runs one round of a workload on one of the caches under comparison. */
#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

static const struct peer *running_peer;
static struct workload running_load;

void data_grow(const char *path, uint32_t pages)
{
	uint64_t words[PAGE_WORDS];
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	for (uint32_t page = (uint32_t)(lseek(fd, 0, SEEK_END) / PAGE_BYTES); page < pages;
	     page++) {
		for (uint32_t word = 0; word < PAGE_WORDS; word++)
			words[word] = word_index(page, word);
		if (write(fd, words, sizeof(words)) != sizeof(words))
			die("cannot write %s: %s", path, strerror(errno));
	}
	if (fdatasync(fd) < 0 || close(fd) < 0)
		die("cannot sync %s: %s", path, strerror(errno));
}

/* Reads DATA_FILE into the kernel's cache. */
static void data_warm(uint32_t pages)
{
	static char chunk[16 * PAGE_BYTES];
	int fd = open(DATA_FILE, O_RDONLY);

	for (uint32_t page = 0; page < pages; page += 16)
		if (read(fd, chunk, sizeof(chunk)) <= 0)
			die("cannot read %s: %s", DATA_FILE, strerror(errno));
	close(fd);
}

void wrong_word(uint32_t page, uint32_t word)
{
	die("%s: word %u of page %u is wrong", running_peer->name, word, page);
}

static void work(struct control *control, uint32_t worker)
{
	running_peer->work(&running_load, control, worker);
}

double peer_round(const struct peer *peer, const struct workload *workload, uint32_t workers)
{
	static struct round round = {.work = work};

	running_peer = peer;
	running_load = *workload;
	running_load.pinned = workers > 1;
	round.workers = workers;
	round.may_fail = peer->may_fail;
	/*
	 * data_grow() also syncs, so that one round's writes do not reach the disk during the next.
	 */
	data_grow(DATA_FILE, workload->pages);
	data_warm(workload->pages);
	if (peer->set_up)
		peer->set_up(&running_load);

	double rate = round_run(&round);

	if (isnan(rate))
		cli_warn("%s failed with %u processes on %u pages; that round is left out",
			 peer->name, workers, workload->pages);
	if (peer->tear_down)
		peer->tear_down();
	return rate;
}
