/* Parses a command's arguments by one table of options, which also feeds --help. */
#include "bufctl.h"

#include <assert.h>
#include <string.h>

enum {
	FIRST_KEY = 256
};

static_assert(OPTION_IDS <= 64, "a command's options are a 64-bit mask");

static const struct {
	const char *name;
	const char *value; /* NULL if the option takes no value. */
	const char *help;
} option_table[OPTION_IDS] = {
	[OPT_SIZE] = {"--size", "SIZE", "memory for pages, such as 512M, 1.5G or 25%"},
	[OPT_MAX_SIZE] = {"--max-size", "SIZE", "limit on growth (default: the machine's memory)"},
	[OPT_PAGE_SIZE] = {"--page-size", "SIZE", "a power of two from 4K to 64K"},
	[OPT_POLICY] = {"--policy", "POLICY", "how pages are chosen for eviction"},
	[OPT_COMPRESS] = {"--compress", "SIZE", "further memory, for compressed pages; 0: none"},
	[OPT_MAX_THREADS] = {"--max-threads", "N", "threads attached at once (default: 1024)"},
	[OPT_MAX_FILES] = {"--max-files", "N", "files open at once (default: 4096)"},
	[OPT_MODE] = {"--mode", "MODE", "0600 (default), or 0660 to share with the group"},
	[OPT_IF_MISSING] = {"--if-missing", NULL,
			    "succeed if the pool exists, and leave it as it is"},
	[OPT_FORCE] = {"--force", NULL, "go on even if changes may be lost"},
	[OPT_MATCH] = {"--match", "PATTERN", "only names that match this shell pattern"},
	[OPT_CHECKSUM] = {"--checksum", NULL, "each page of the file ends with its checksum"},
	[OPT_PAGE_BY_PAGE] = {"--page-by-page", NULL, "accept pages from different moments"},
	[OPT_DIRECT] = {"--direct", NULL, "bypass the kernel's cache"},
	[OPT_ALL] = {"--all", NULL, "on a terminal, show every statistic"},
	[OPT_RESET] = {"--reset", NULL, "then start the counters again from 0"},
	[OPT_INTERVAL] = {"--interval", "DURATION", "show rates over this long, such as 500ms"},
	[OPT_COUNT] = {"--count", "N", "stop after N lines"},
	[OPT_FOLLOW] = {"--follow", NULL, "go on showing new ones, until interrupted"},
	[OPT_SINCE] = {"--since", "TIME", "only those since a time such as 03:00, or 10min ago"},
	[OPT_FILE] = {"--file", "FILE", "only those with a page of this file"},
	[OPT_USED] = {"--used", NULL, "only those with a page"},
	[OPT_DIRTY] = {"--dirty", NULL, "only those with unwritten changes"},
	[OPT_HELD] = {"--held", NULL, "only those that a thread holds"},
	[OPT_MIN_HITS] = {"--min-hits", "N", "only those with at least N recent hits"},
	[OPT_DURATION] = {"--duration", "DURATION", "stop after this long, such as 30s or 5min"},
	[OPT_LZ4] = {"--lz4", NULL, "write an LZ4 frame, as for a FILE named *.lz4"},
	[OPT_OVERWRITE] = {"--overwrite", NULL, "replace FILE if it exists"},
	[OPT_TIMEOUT] = {"--timeout", "DURATION",
			 "fail rather than wait longer, such as 500ms or 2min"},
	[OPT_JSON] = {"--json", NULL, "print JSON"},
	[OPT_OUTPUT] = {"--output", "LIST", "print these columns; +LIST adds to the usual ones"},
	[OPT_NO_HEADINGS] = {"--no-headings", NULL, "leave out the line of headings"},
};

static bool takes_option(const struct command *command, int id)
{
	uint64_t options = command->options;

	if (command->columns)
		options |= TABLE_OPTIONS;
	return (options & TAKES(id)) != 0;
}

void print_command_help(const struct command *command)
{
	printf("Usage: bufctl %s%s%s", command->name,
	       command->options || command->columns ? " [OPTION...]" : "",
	       command->pool_use == POOL_NONE ? "" : " [NAME]");
	for (const char *const *operand = command->operands; *operand; operand++)
		printf(" %s", *operand);
	if (command->optional_operand)
		printf(" [%s]", command->optional_operand);
	printf("\n%s\n\nOptions:\n", command->details);
	for (int id = 0; id < OPTION_IDS; id++) {
		char usage[32];

		if (!takes_option(command, id))
			continue;
		snprintf(usage, sizeof(usage), "%s %s", option_table[id].name,
			 option_table[id].value ? option_table[id].value : "");
		printf("  %-22s %s\n", usage, option_table[id].help);
	}
	printf("  %-22s %s\n", "-h, --help", "show this help");
	if (command->columns)
		table_print_help(command->columns);
	if (command->pool_use != POOL_NONE)
		puts("\nNAME is the pool's, and defaults to $BUFPOOL_NAME.");
}

static bool parse_options(const struct command *command, int argc, char **argv,
			  struct request *request)
{
	struct option options[OPTION_IDS + 2] = {{"help", no_argument, NULL, 'h'}};
	size_t count = 1;

	for (int id = 0; id < OPTION_IDS; id++)
		if (takes_option(command, id))
			options[count++] = (struct option){
				.name = option_table[id].name + 2,
				.has_arg = option_table[id].value ? required_argument : no_argument,
				.val = FIRST_KEY + id,
			};
	for (int key; !request->help && (key = cli_next_option(argc, argv, options)) != -1;) {
		if (key == 'h')
			request->help = true;
		else if (key >= FIRST_KEY)
			request->options[key - FIRST_KEY] = optarg ? optarg : "";
		else
			return false;
	}
	return true;
}

static int is_named(const char *name, void *word)
{
	return strcmp(name, word) == 0;
}

/* A lone word is the pool's NAME if it has to be, or if there is such a pool. */
static bool has_optional_operand(const struct command *command, int count, char **words)
{
	if (!command->optional_operand || count == 0)
		return false;
	return count > 1 || (getenv("BUFPOOL_NAME") && bp_list(is_named, words[0]) == 0);
}

/* A command has a fixed number of operands, so one extra word is the pool's NAME. */
static bool parse_operands(const struct command *command, int count, char **words,
			   struct request *request)
{
	bool offline =
		command->pool_use == POOL_UNLESS_PAGE_SIZE && request->options[OPT_PAGE_SIZE];
	bool named = command->pool_use != POOL_NONE && !offline;
	int wanted = 0;

	while (command->operands[wanted])
		wanted++;
	if (count < wanted) {
		cli_usage_error("%s is missing", command->operands[wanted - 1]);
		return false;
	}
	if (offline && count > wanted) {
		cli_usage_error("give either NAME or --page-size: a pool has its own page size");
		return false;
	}
	wanted += has_optional_operand(command, count, words);
	if (count > wanted + named) {
		cli_usage_error("unexpected argument '%s'", words[wanted + named]);
		return false;
	}
	request->operands = words + (count - wanted);
	if (!named)
		return true;
	if (count == wanted && command->operands[0] && !getenv("BUFPOOL_NAME")) {
		cli_usage_error("NAME or %s is missing", command->operands[wanted - 1]);
		return false;
	}
	request->name = count > wanted ? words[0] : cli_default_pool();
	return request->name != NULL;
}

bool parse_arguments(const struct command *command, int argc, char **argv, struct request *request)
{
	char *negative = NULL;

	/* A negative operand is hidden from getopt, which would take it for options. */
	for (int i = 1; i < argc && command->signed_operand && !negative; i++)
		if (argv[i][0] == '-' && argv[i][1] && strchr("0123456789.", argv[i][1]))
			negative = argv[i];
	if (negative)
		*negative = '+';
	if (!parse_options(command, argc, argv, request))
		return false;
	if (negative)
		*negative = '-';
	return request->help || parse_operands(command, argc - optind, argv + optind, request);
}

bool request_size(const struct request *request, enum option_id id, uint64_t *bytes)
{
	const char *text = request->options[id];

	if (!text)
		return true;
	if (!option_size(option_table[id].name, text, bytes))
		return false;
	/* A size of zero is refused, because the library would take it for "the default". */
	if (*bytes != 0 || id == OPT_COMPRESS)
		return true;
	cli_usage_error("invalid %s '%s': it cannot be zero", option_table[id].name, text);
	return false;
}

bool request_count(const struct request *request, enum option_id id, uint32_t *count)
{
	const char *text = request->options[id];
	uint64_t value = *count;

	if (text && !option_count(option_table[id].name, text, 1, UINT32_MAX, &value))
		return false;
	*count = (uint32_t)value;
	return true;
}

bool request_page_size(const struct request *request, uint32_t *bytes)
{
	const char *text = request->options[OPT_PAGE_SIZE];

	return !text || option_page_size(text, bytes);
}

bool request_interval(const struct request *request, uint64_t *nanoseconds)
{
	const char *text = request->options[OPT_INTERVAL];
	uint64_t microseconds;

	if (!text)
		return true;
	if (!option_duration("--interval", text, &microseconds))
		return false;
	if (microseconds < 10000 || microseconds > UINT64_C(86400000000)) {
		cli_usage_error("invalid --interval '%s': it must be from 10ms to 1d", text);
		return false;
	}
	*nanoseconds = microseconds * NS_PER_US;
	return true;
}

struct table_options request_table_options(const struct request *request)
{
	return (struct table_options){
		.output = request->options[OPT_OUTPUT],
		.json = request->options[OPT_JSON] != NULL,
		.no_headings = request->options[OPT_NO_HEADINGS] != NULL,
	};
}
