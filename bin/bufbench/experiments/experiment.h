/* The entry point of bufbench experiment. */
#ifndef BUFBENCH_EXPERIMENTS_EXPERIMENT_H
#define BUFBENCH_EXPERIMENTS_EXPERIMENT_H

/* A command takes its own name as argv[0], and returns an exit status. */
int experiment_main(int argc, char **argv);

#endif
