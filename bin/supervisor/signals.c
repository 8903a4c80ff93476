/* The signals that the supervisor obeys, and the names of all. */
#include "signals.h"

#include "bin/common/cli.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define NAMED(number) [number] = #number

int signals_open(void)
{
	static const int obeyed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	struct sigaction old;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_COUNT(obeyed); i++) {
		sigaction(obeyed[i], NULL, &old);
		/* An ignored SIGHUP or SIGINT stays so, for nohup and background jobs. */
		if (old.sa_handler != SIG_IGN || (obeyed[i] != SIGHUP && obeyed[i] != SIGINT))
			sigaddset(&set, obeyed[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* With SIGCHLD ignored, the kernel would discard the workers' statuses. */
	(void)signal(SIGCHLD, SIG_DFL);
	/* A log that is closed, or is another job's terminal, must not end or suspend us. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGTTOU, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd)
{
	struct signalfd_siginfo info;

	return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

/* sigabbrev_np() needs glibc 2.32. */
const char *signal_name(int number)
{
	static const char *const names[NSIG] = {
		NAMED(SIGHUP),	NAMED(SIGINT),	NAMED(SIGQUIT), NAMED(SIGILL),	  NAMED(SIGTRAP),
		NAMED(SIGABRT), NAMED(SIGBUS),	NAMED(SIGFPE),	NAMED(SIGKILL),	  NAMED(SIGUSR1),
		NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),	  NAMED(SIGTERM),
		NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGPROF), NAMED(SIGVTALRM), NAMED(SIGIO),
		NAMED(SIGPWR),	NAMED(SIGSYS),
	};
	static char unnamed[FORMAT_MAX];

	if (number < NSIG && names[number])
		return names[number];
	(void)snprintf(unnamed, sizeof(unnamed), "signal %d", number);
	return unnamed;
}
