/* Each takes its own name as argv[0], and returns an exit status. */
#ifndef BUFBENCH_COMMANDS_H
#define BUFBENCH_COMMANDS_H

int chaos_main(int argc, char **argv);
int experiment_main(int argc, char **argv);
int replay_main(int argc, char **argv);
int tpcb_main(int argc, char **argv);

#endif
