/* The interface between bufctl's commands and main.c, which runs them. */
#ifndef BIN_BUFCTL_BUFCTL_H
#define BIN_BUFCTL_BUFCTL_H

#include "bin/common/cli.h"
#include "bin/common/clock.h"
#include "bin/common/table.h"

#include <bufpool-admin.h>
#include <stdlib.h>

enum option_id {
	OPT_SIZE,
	OPT_MAX_SIZE,
	OPT_PAGE_SIZE,
	OPT_POLICY,
	OPT_COMPRESS,
	OPT_MAX_THREADS,
	OPT_MAX_FILES,
	OPT_MODE,
	OPT_IF_MISSING,
	OPT_FORCE,
	OPT_MATCH,
	OPT_CHECKSUM,
	OPT_PAGE_BY_PAGE,
	OPT_DIRECT,
	OPT_ALL,
	OPT_RESET,
	OPT_INTERVAL,
	OPT_COUNT,
	OPT_FOLLOW,
	OPT_SINCE,
	OPT_FILE,
	OPT_USED,
	OPT_DIRTY,
	OPT_HELD,
	OPT_MIN_HITS,
	OPT_DURATION,
	OPT_LZ4,
	OPT_OVERWRITE,
	OPT_TIMEOUT,
	OPT_JSON,
	OPT_OUTPUT,
	OPT_NO_HEADINGS,
	OPTION_IDS
};

#define TAKES(id) (UINT64_C(1) << (id))
#define TABLE_OPTIONS (TAKES(OPT_JSON) | TAKES(OPT_OUTPUT) | TAKES(OPT_NO_HEADINGS))

enum pool_use {
	POOL_ATTACHED,
	POOL_NAMED,
	POOL_UNLESS_PAGE_SIZE, /* Attached, but --page-size stands in for a pool. */
	POOL_NONE
};

enum {
	OPERANDS_MAX = 2
};

struct request {
	const char *name;
	char **operands;		 /* The operands after NAME, ended by NULL. */
	const char *options[OPTION_IDS]; /* NULL if absent; "" for one that takes no value. */
	bp_pool *pool;
	struct table *table; /* A listing command fills this. */
	bool help;
};

struct command {
	const char *name;
	const char *summary;
	const char *details;
	const char *operands[OPERANDS_MAX + 1];
	const char *optional_operand; /* Only a command without other operands may have this. */
	uint64_t options; /* TAKES() of each; a listing takes the table's options besides. */
	enum pool_use pool_use;
	const struct column *columns;
	const char *json_name; /* If this is set, main.c makes and prints the table. */
	int (*run)(const struct request *request); /* Returns an exit status. */
	void (*print_footer)(void);		   /* Prints under a listing that is for people. */
	bool signed_operand;			   /* -1G is an operand, not an option. */
};

/* arguments.c. argv[0] is the command's name. Returns false after a usage error. */
bool parse_arguments(const struct command *command, int argc, char **argv, struct request *request);
void print_command_help(const struct command *command);
/* These leave the value alone if the option is absent. They return false after a usage error. */
bool request_size(const struct request *request, enum option_id id, uint64_t *bytes);
bool request_count(const struct request *request, enum option_id id, uint32_t *count);
bool request_page_size(const struct request *request, uint32_t *bytes);
bool request_interval(const struct request *request, uint64_t *nanoseconds);
struct table_options request_table_options(const struct request *request);

static inline const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

/* Starts a line on stdout about a pool or a file. */
static inline void begin_report(const char *subject)
{
	cli_print_text(stdout, subject);
	fputs(": ", stdout);
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return part >= whole ? (part ? 100 : 0) : 100 * (double)part / (double)whole;
}

/* pools.c */
extern const struct command create_command, remove_command, list_command;
/* Each of these is in the file of its name. */
extern const struct command files_command, buffers_command, who_command, map_command;
extern const struct command events_command, trace_command, top_command, metrics_command;
extern const struct command rename_command, resize_command, advise_command, backup_command;
/* stat.c */
extern const struct command stat_command;
enum column_type column_type_of(enum bp_unit unit);
/* settings.c */
extern const struct command get_command, set_command;
/* maintain.c */
extern const struct command checkpoint_command, check_command, verify_command;
extern const struct command clear_error_command, keep_command, discard_command, recover_command;
/* transfer.c */
extern const struct command cat_command, copy_command;
/* warm.c */
extern const struct command save_command, load_command, prewarm_command, evict_command;

#endif
