/* The entry points of the bank's two commands. */
#ifndef BUFBENCH_BANK_TPCB_H
#define BUFBENCH_BANK_TPCB_H

/* A command takes its own name as argv[0], and returns an exit status. */
int tpcb_main(int argc, char **argv);
int chaos_main(int argc, char **argv);

#endif
