/* bufbench: runs the workload that its first argument names. */
#include <stdlib.h>
#include <string.h>

#include "bin/bufbench/bank/tpcb.h"
#include "bin/bufbench/experiments/experiment.h"
#include "bin/bufbench/replay/replay.h"
#include "bin/common/cli.h"
#include "bin/common/clock.h"
#include "bin/common/name_lookup.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *help;
} commands[] = {
	{"tpcb", tpcb_main, "run a bank in many processes, and audit it"},
	{"chaos", chaos_main, "run the bank while killing and stopping its processes"},
	{"replay", replay_main, "compare policies and pool sizes on a trace of page accesses"},
	{"experiment", experiment_main, "rerun an experiment from PostgreSQL's history"},
};

static void print_help(void)
{
	puts("Usage: bufbench COMMAND [OPTION...]\n\nCommands:");
	for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].help);
	puts("\n'bufbench COMMAND --help' lists the options; see also bufbench(1).");
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return cli_usage_error("no command given");
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		cli_print_version();
		return EXIT_SUCCESS;
	}

	struct name_lookup lookup = {.word = argv[1]};

	for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
		if (name_lookup_matches(&lookup, commands[i].name)) {
			cli_set_command(commands[i].name);
			return commands[i].run(argc - 1, argv + 1);
		}
	}
	return name_lookup_error(&lookup, "command");
}

int main(int argc, char **argv)
{
	cli_init("bufbench");
	stop_catch();

	int status = cli_finish(dispatch(argc, argv));

	stop_raise();
	return status;
}
