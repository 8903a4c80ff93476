/* Starts, recognises and signals a process that leads a session and a process group. */
#include "process.h"

#include "bin/common/cli.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* The fields of /proc/PID/stat, as proc(5) numbers them. */
	FIELD_STATE = 3,
	FIELD_THREADS = 20,
	FIELD_START = 22,
	/* As in the shell. */
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

struct sighting {
	uint64_t start_ticks; /* 0 if there is no such process. */
	bool running;
};

/* The /proc of another PID namespace would describe strangers. */
static bool proc_is_ours(void)
{
	char self[FORMAT_MAX] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static struct sighting look_at(pid_t pid)
{
	struct sighting seen = {0};
	char text[1024];

	(void)snprintf(text, sizeof(text), "/proc/%d/stat", pid);

	int fd = proc_is_ours() ? open(text, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return seen;

	ssize_t count = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[count > 0 ? count : 0] = '\0';

	/* The name before the state can hold spaces and brackets. */
	const char *space = strrchr(text, ')');

	for (int field = FIELD_STATE; space && (space = strchr(space + 1, ' ')); field++) {
		if (field == FIELD_STATE)
			seen.running = space[1] != 'Z' && space[1] != 'X';
		/* A process whose first thread has left shows as a zombie. */
		if (field == FIELD_THREADS && strtol(space, NULL, 10) > 1)
			seen.running = true;
		if (field == FIELD_START)
			seen.start_ticks = strtoull(space, NULL, 10);
	}
	return seen;
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool process_can_run(const char *command)
{
	if (strchr(command, '/'))
		return is_program(command);

	const char *search = getenv("PATH");
	char *folders = cli_allocated(strdup(search ? search : "/bin:/usr/bin"));
	bool found = false;

	for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));) {
		char *path = cli_format("%s/%s", *folder ? folder : ".", command);

		found = is_program(path);
		free(path);
	}
	free(folders);
	return found;
}

static _Noreturn void run_child(char *const *argv, int error_fd, int gate)
{
	sigset_t none;
	char go;

	setsid();
	if (read(gate, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	while (read(gate, &go, 1) > 0)
		continue;
	dup2(error_fd, STDERR_FILENO);

	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0)
		close(STDIN_FILENO);
	for (int number = 1; number < NSIG; number++)
		(void)signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], argv);

	int err = errno;

	cli_warn("cannot run '%s': %s", argv[0], strerror(err));
	_exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int process_fork(struct process *process, char *const *argv, const char *worker, int error_fd)
{
	int gate[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return -errno;

	pid_t pid = fork();
	int err = -errno;

	if (pid == 0) {
		close(gate[1]);
		if (worker && setenv("BUFPOOL_WORKER", worker, 1) < 0)
			_exit(EXIT_CANNOT_RUN);
		run_child(argv, error_fd, gate[0]);
	}
	close(gate[0]);
	if (pid < 0) {
		close(gate[1]);
		return err;
	}
	*process = (struct process){.pid = pid, .start_ticks = look_at(pid).start_ticks};
	return gate[1];
}

void process_commit(int gate)
{
	(void)send(gate, "", 1, MSG_NOSIGNAL);
}

bool process_lives(const struct process *process)
{
	struct sighting seen = look_at(process->pid);

	return seen.running && seen.start_ticks && seen.start_ticks == process->start_ticks;
}

/* The kernel gives a PID out again only when the group of that number is empty. */
static bool pid_was_reused(const struct process *process)
{
	if (!process->adopted)
		return process->ended && getpgid(process->pid) >= 0;
	return getpgid(process->pid) >= 0 &&
	       look_at(process->pid).start_ticks != process->start_ticks;
}

/* We reap our own descendants, but in a container nobody may reap those of an adopted worker. */
static bool group_has_only_zombies(pid_t group)
{
	DIR *folder = opendir("/proc");
	bool running = false;

	if (!folder)
		return false;
	for (struct dirent *entry; !running && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		running = pid > 0 && getpgid(pid) == group && look_at(pid).running;
	}
	closedir(folder);
	return !running;
}

bool process_group_lives(const struct process *process)
{
	return kill(-process->pid, 0) == 0 && !pid_was_reused(process) &&
	       !(process->adopted && group_has_only_zombies(process->pid));
}

void process_signal_group(const struct process *process, int number)
{
	if (pid_was_reused(process) || kill(-process->pid, number) == 0)
		return;
	/* A child that has only just been forked leads no group yet. */
	if (!process->adopted && !process->ended)
		kill(process->pid, number);
}
