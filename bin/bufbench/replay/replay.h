/* The entry point of bufbench replay. */
#ifndef BUFBENCH_REPLAY_REPLAY_H
#define BUFBENCH_REPLAY_REPLAY_H

/* A command takes its own name as argv[0], and returns an exit status. */
int replay_main(int argc, char **argv);

#endif
