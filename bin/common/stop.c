/* Turns the signals that end a run into a flag. */
#include "stop.h"

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

volatile sig_atomic_t stop_signal;

static const int stop_signals[] = {SIGHUP, SIGINT, SIGTERM};
static void (*stop_hook)(void);

static void note_stop(int number)
{
	int saved_errno = errno;

	stop_signal = number;
	if (stop_hook)
		stop_hook();
	errno = saved_errno;
}

static void handle_stops(void (*handler)(int), int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
	struct sigaction old;

	for (size_t i = 0; i < sizeof(stop_signals) / sizeof(*stop_signals); i++) {
		sigaction(stop_signals[i], NULL, &old);
		/* An ignored SIGHUP stays ignored, so that nohup works. */
		if (stop_signals[i] != SIGHUP || old.sa_handler != SIG_IGN)
			sigaction(stop_signals[i], &action, NULL);
	}
}

void stop_catch_with(int flags, void (*hook)(void))
{
	stop_hook = hook;
	handle_stops(note_stop, flags);
	/* A closed pipe becomes an error, so that there is a chance to clean up. */
	(void)signal(SIGPIPE, SIG_IGN);
}

void stop_catch(void)
{
	stop_catch_with(0, NULL);
}

void stop_release(void)
{
	handle_stops(SIG_DFL, 0);
}

void stop_raise(void)
{
	struct sigaction action = {.sa_handler = SIG_DFL};

	if (!stop_signal)
		return;
	sigaction(stop_signal, &action, NULL);
	kill(getpid(), stop_signal);
}
