/*
 * Telling the library of a Ctrl-C.
 *
 * A journal's replay cannot pause to let Python look for signals, since it would have to start
 * again. So while a call may replay, a handler of ours stands before Python's. Only the main thread
 * runs Python's handlers or can change them, so no other needs this.
 */
#include "native.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FROM_HANDLER 2

static struct sigaction theirs;

static bool is_main_thread(void)
{
	return syscall(SYS_gettid) == getpid();
}

static void on_ctrl_c(int number)
{
	if (is_main_thread()) {
		theirs.sa_handler(number);
		(void)bp_interruptible(FROM_HANDLER);
	} else {
		(void)syscall(SYS_tgkill, getpid(), getpid(), number);
	}
}

bool ctrl_c_watch(void)
{
	struct sigaction action;
	sigset_t blocked;

	if (!is_main_thread() || pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 ||
	    sigismember(&blocked, SIGINT) || sigaction(SIGINT, NULL, &action) < 0 ||
	    action.sa_flags & (SA_SIGINFO | SA_RESETHAND) || action.sa_handler == SIG_DFL ||
	    action.sa_handler == SIG_IGN)
		return false;
	/* A child that another thread forks meanwhile inherits ours. */
	if (action.sa_handler != on_ctrl_c)
		theirs = action;
	action.sa_handler = on_ctrl_c;
	return sigaction(SIGINT, &action, NULL) == 0;
}

void ctrl_c_unwatch(void)
{
	(void)sigaction(SIGINT, &theirs, NULL);
}
