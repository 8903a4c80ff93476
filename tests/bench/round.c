/* Starts the worker processes of a benchmark round, and times them. */
#include "round.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pid_t bgwriter;

void die(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	_exit(cli_error("%s", text));
}

pid_t spawn(void)
{
	fflush(NULL);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot fork: %s", strerror(errno));
	if (pid == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

uint32_t setting_or(const char *variable, uint32_t otherwise, uint32_t most)
{
	const char *text = getenv(variable);
	uint64_t value = otherwise;

	if (text && *text && (parse_count(text, &value) || value < 1 || value > most))
		die("%s must be from 1 to %u", variable, most);
	return (uint32_t)value;
}

uint32_t round_count(void)
{
	return setting_or("ROUNDS", 5, MAX_ROUNDS);
}

static int compare_values(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

double median(const double *values, uint32_t rounds)
{
	double kept[MAX_ROUNDS];
	uint32_t count = 0;

	for (uint32_t i = 0; i < rounds; i++)
		if (!isnan(values[i]))
			kept[count++] = values[i];
	qsort(kept, count, sizeof(*kept), compare_values);
	return count ? (kept[(count - 1) / 2] + kept[count / 2]) / 2 : NAN;
}

static struct control *new_control(void)
{
	int fd = open(CONTROL_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	void *control = MAP_FAILED;

	if (fd >= 0 && ftruncate(fd, sizeof(struct control)) == 0)
		control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			       0);
	if (control == MAP_FAILED)
		die("cannot map %s: %s", CONTROL_FILE, strerror(errno));
	close(fd);
	return memset(control, 0, sizeof(struct control));
}

static uint64_t pss_of(pid_t pid)
{
	char text[128];
	uint64_t kibibytes = 0;

	snprintf(text, sizeof(text), "/proc/%d/smaps_rollup", pid);

	FILE *stream = fopen(text, "re");

	if (!stream)
		die("cannot read %s: %s", text, strerror(errno));
	while (fgets(text, sizeof(text), stream))
		if (strncmp(text, "Pss:", 4) == 0)
			kibibytes = strtoull(text + 4, NULL, 10);
	fclose(stream);
	return kibibytes * 1024;
}

static bool ends_well(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && status == 0;
}

static bool has_ended(pid_t pid)
{
	siginfo_t info = {0};

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static bool all_live(const pid_t *pids, uint32_t count)
{
	while (count > 0 && !has_ended(pids[count - 1]))
		count--;
	return count == 0;
}

static double time_workers(struct round *round, struct control *control)
{
	uint64_t length = setting_or("ROUND_MS", 500, 60000) * NS_PER_MS;
	double total = 0;

	control->phase = PHASE_RUN;
	syscall(SYS_futex, &control->phase, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
	sleep_until(now_ns() + length / 4);

	uint64_t start = now_ns();

	for (uint32_t i = 0; i < round->workers; i++)
		round->rates[i] = -(double)control->workers[i].done;
	sleep_until(start + length);
	for (uint32_t i = 0; i < round->workers; i++)
		round->rates[i] += (double)control->workers[i].done;

	double seconds = (double)(now_ns() - start) / NS_PER_S;

	for (uint32_t i = 0; i < round->workers; i++)
		total += round->rates[i] /= seconds;
	return total;
}

double round_run(struct round *round)
{
	struct control *control = new_control();
	uint32_t workers = round->workers;
	pid_t pids[MAX_WORKERS];

	for (uint32_t i = 0; i < workers; i++)
		if ((pids[i] = spawn()) == 0) {
			round->work(control, i);
			_exit(EXIT_SUCCESS);
		}
	while (control->ready < workers && all_live(pids, workers))
		usleep(5000);

	double total = control->ready < workers ? NAN : time_workers(round, control);
	bool sound = all_live(pids, workers);

	round->pss_bytes = round->wants_pss && bgwriter ? pss_of(bgwriter) : 0;
	for (uint32_t i = 0; sound && round->wants_pss && i < workers; i++)
		round->pss_bytes += pss_of(pids[i]);
	control->phase = PHASE_STOP;
	for (uint32_t i = 0; i < workers; i++) {
		if (!sound)
			kill(pids[i], SIGKILL);
		sound = ends_well(pids[i]) && sound;
	}
	if (!sound && !round->may_fail)
		die("a worker failed");
	munmap(control, sizeof(*control));
	return sound ? total : NAN;
}

void pool_start(uint64_t bytes)
{
	uint64_t running = 0;
	bp_pool *pool;

	must(bp_create(
		NULL,
		&(struct bp_config){.struct_size = sizeof(struct bp_config), .size_bytes = bytes},
		0));
	bgwriter = spawn();
	if (bgwriter == 0) {
		int log = open("bgwriter.log", O_WRONLY | O_CREAT | O_APPEND, 0600);

		dup2(log, STDERR_FILENO);
		execlp("bgwriter", "bgwriter", (char *)NULL);
		_exit(EXIT_FAILURE);
	}
	must(bp_attach(NULL, &pool));
	while (!running) {
		if (waitpid(bgwriter, NULL, WNOHANG) != 0)
			die("bgwriter failed to start");
		usleep(1000);
		must(bp_stat(pool, "bgwriter", &running));
	}
	must(bp_detach(pool));
}

void pool_stop(void)
{
	kill(bgwriter, SIGTERM);
	if (!ends_well(bgwriter))
		die("bgwriter failed");
	bgwriter = 0;
	must(bp_remove(NULL, 0));
}
