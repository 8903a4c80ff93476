/*
 * Queues the lines of the log for a thread that writes them. O_NONBLOCK would not do: the workers
 * share the open file, and it has no effect on a disk.
 */
#include "log.h"

#include "bin/common/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	QUEUE_LINES = 256,
	LINE_BYTES = PIPE_BUF, /* A pipe never mixes such a line with a worker's output. */
	ORDER_WAIT_MS = 20,
	FLUSH_WAIT_MS = 1000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static char lines[QUEUE_LINES][LINE_BYTES];
static uint64_t queued, written, dropped; /* Guarded by lock. */
static bool has_thread;

static void write_line(const char *line)
{
	struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};

	while (*line) {
		ssize_t count = write(STDERR_FILENO, line, strlen(line));

		if (count > 0)
			line += count;
		else if (count < 0 && (errno == EAGAIN || errno == EINTR))
			poll(&output, 1, -1);
		else
			return;
	}
}

/* The caller holds the lock, and has made sure of a free line. */
static void enqueue(const char *prefix, const char *text)
{
	char stamp[FORMAT_MAX] = "";
	time_t now = time(NULL);
	struct tm local;

	if (localtime_r(&now, &local))
		(void)strftime(stamp, sizeof(stamp), "%FT%T%z", &local);
	(void)snprintf(lines[queued++ % QUEUE_LINES], LINE_BYTES, "%s %s%.*s\n", stamp, prefix,
		       LINE_BYTES - 2 * FORMAT_MAX, text);
}

/* The caller holds the lock, which is released during the write. */
static void write_oldest(void)
{
	const char *line = lines[written % QUEUE_LINES];
	char text[2 * FORMAT_MAX];

	pthread_mutex_unlock(&lock);
	write_line(line);
	pthread_mutex_lock(&lock);
	written++;
	if (dropped) {
		(void)snprintf(text, sizeof(text), "the log stalled; lines lost: %" PRIu64,
			       dropped);
		enqueue("bufsuper: ", text);
		dropped = 0;
	}
}

static void *write_forever(void *unused)
{
	pthread_mutex_lock(&lock);
	for (;;) {
		while (written == queued)
			pthread_cond_wait(&changed, &lock);
		write_oldest();
		pthread_cond_broadcast(&changed);
	}
	return unused;
}

/* The process limit can refuse the thread, so each line tries again. */
static bool start_thread(void)
{
	pthread_condattr_t attributes;
	pthread_t thread;

	if (has_thread)
		return true;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&changed, &attributes);
	pthread_condattr_destroy(&attributes);
	has_thread = pthread_create(&thread, NULL, write_forever, NULL) == 0;
	if (has_thread)
		pthread_detach(thread);
	else
		pthread_cond_destroy(&changed);
	return has_thread;
}

/* The caller holds the lock. */
static void drain(uint64_t wait_ms)
{
	uint64_t end_ns = now_ns() + wait_ms * NS_PER_MS;
	struct timespec end = {(time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S)};
	struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};

	if (!start_thread()) {
		while (written < queued && poll(&output, 1, 0) > 0)
			write_oldest();
		return;
	}
	pthread_cond_broadcast(&changed);
	while (written < queued && pthread_cond_timedwait(&changed, &lock, &end) == 0)
		continue;
}

static void add_line(const char *prefix, const char *text)
{
	pthread_mutex_lock(&lock);

	uint64_t waiting = queued - written;

	if (waiting < QUEUE_LINES)
		enqueue(prefix, text);
	else
		dropped++;
	/* While the log flows, a line comes before the output of the worker that it announces. */
	drain(waiting == 0 ? ORDER_WAIT_MS : 0);
	pthread_mutex_unlock(&lock);
}

void log_message(const char *format, ...)
{
	char text[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	char *printable = cli_printable(text);

	add_line("bufsuper: ", printable);
	free(printable);
}

void log_output(char *text)
{
	for (char *line; (line = strsep(&text, "\n"));)
		if (*line)
			add_line("", line);
}

void log_relay(int fd)
{
	/* This holds a whole pipe, whose writers write whole lines, so no line is cut. */
	static char text[16 * PIPE_BUF + 1];
	ssize_t count = read(fd, text, sizeof(text) - 1);

	if (count <= 0)
		return;
	text[count] = '\0';
	log_output(text);
}

void log_flush(void)
{
	pthread_mutex_lock(&lock);
	drain(FLUSH_WAIT_MS);
	pthread_mutex_unlock(&lock);
}
