/* bufctl: runs the command that its first argument names. */
#include "bin/common/name_lookup.h"
#include "bufctl.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct group {
	const char *title;
	const struct command *commands[8];
} groups[] = {
	{"Pools", {&create_command, &remove_command, &list_command}},
	{"Health", {&stat_command, &top_command, &events_command, &who_command, &metrics_command}},
	{"Contents", {&files_command, &buffers_command, &map_command, &trace_command}},
	{"Size and settings", {&advise_command, &resize_command, &get_command, &set_command}},
	{"Files",
	 {&cat_command, &copy_command, &backup_command, &rename_command, &checkpoint_command}},
	{"Warm restart", {&save_command, &load_command, &prewarm_command, &evict_command}},
	{"Trouble",
	 {&check_command, &verify_command, &clear_error_command, &keep_command, &discard_command,
	  &recover_command}},
};

/* Tells whether the help with a line for each command would scroll out of a terminal. */
static bool is_screen_too_low(void)
{
	struct winsize window;
	size_t rows = 9; /* The lines around the commands, and the next prompt. */

	for (const struct group *group = groups; group < groups + ARRAY_COUNT(groups); group++) {
		rows += 2;
		for (const struct command *const *command = group->commands; *command; command++)
			rows++;
	}
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row &&
	       window.ws_row < rows;
}

static void print_command_names(void)
{
	for (const struct group *group = groups; group < groups + ARRAY_COUNT(groups); group++) {
		printf("\n  %-18s", group->title);
		for (const struct command *const *command = group->commands; *command; command++)
			printf(" %s%s", (*command)->name, command[1] ? "," : "");
	}
	puts("\n\n'bufctl --help | less' tells what each command does.");
}

static void print_command_summaries(void)
{
	for (const struct group *group = groups; group < groups + ARRAY_COUNT(groups); group++) {
		printf("\n%s:\n", group->title);
		for (const struct command *const *command = group->commands; *command; command++)
			printf("  %-13s %s\n", (*command)->name, (*command)->summary);
	}
}

static void print_help(void)
{
	puts("Usage: bufctl COMMAND [NAME] [ARGUMENT...]\n"
	     "Create, inspect and maintain buffer pools.");
	if (is_screen_too_low())
		print_command_names();
	else
		print_command_summaries();
	puts("\nOptions:\n"
	     "  -h, --help     show this help; after COMMAND, that command's\n"
	     "  -V, --version  show the version\n"
	     "\nNAME is the pool's, and defaults to $BUFPOOL_NAME. See bufctl(1).");
}

static const struct command *find_command(const char *name)
{
	struct name_lookup lookup = {.word = name};

	for (const struct group *group = groups; group < groups + ARRAY_COUNT(groups); group++)
		for (const struct command *const *command = group->commands; *command; command++)
			if (name_lookup_matches(&lookup, (*command)->name))
				return *command;
	name_lookup_error(&lookup, "command");
	return NULL;
}

static int run_attached(const struct command *command, struct request *request)
{
	const char *timeout = request->options[OPT_TIMEOUT];
	int milliseconds = -1;

	if (timeout && !option_timeout(timeout, &milliseconds))
		return EXIT_USAGE;
	if (!request->name || command->pool_use == POOL_NAMED)
		return command->run(request);
	if (cli_status(bp_attach(request->name, &request->pool)))
		return EXIT_FAILURE;

	int status = cli_status(bp_set_timeout(request->pool, milliseconds));

	if (status == EXIT_SUCCESS)
		status = command->run(request);

	int err = bp_detach(request->pool);

	return status ? status : cli_status(err);
}

static int run_listing(const struct command *command, struct request *request)
{
	struct table_options options = request_table_options(request);

	request->table = table_new(command->json_name, command->columns, &options);
	if (!request->table)
		return EXIT_USAGE;

	int status = run_attached(command, request);

	if (status == EXIT_SUCCESS)
		status = table_print(request->table);
	if (status == EXIT_SUCCESS && command->print_footer && !options.json && !options.output &&
	    !options.no_headings)
		command->print_footer();
	table_free(request->table);
	return status;
}

static int dispatch(int argc, char **argv)
{
	if (argc == 0)
		return cli_usage_error("no command given");

	bool help =
		!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help");

	if (help && argc == 1) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		cli_print_version();
		return EXIT_SUCCESS;
	}
	if (!help && argv[0][0] == '-')
		return cli_usage_error("a command must come before option '%s'", argv[0]);

	const struct command *command = find_command(argv[help ? 1 : 0]);
	struct request request = {.help = help};

	if (!command)
		return EXIT_USAGE;
	cli_set_command(command->name);
	if (!help && !parse_arguments(command, argc, argv, &request))
		return EXIT_USAGE;
	if (request.help) {
		print_command_help(command);
		return EXIT_SUCCESS;
	}
	return command->json_name ? run_listing(command, &request)
				  : run_attached(command, &request);
}

int main(int argc, char **argv)
{
	cli_init("bufctl");
	return cli_finish(dispatch(argc - 1, argv + 1));
}
