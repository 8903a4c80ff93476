/* The commands for the settings of a live pool: get, set. */
#include "bufctl.h"

#include <errno.h>
#include <string.h>

/* The library takes the policy by name, so it is not among bp_settings(). */
#define POLICY "policy"
#define DEFAULT_POLICY "density"

enum {
	SETTING_NAME,
	SETTING_VALUE,
	SETTING_DEFAULT,
	SETTING_MIN,
	SETTING_MAX,
	SETTING_UNIT,
	SETTING_MEANING
};

static const struct column setting_columns[] = {
	[SETTING_NAME] = {"name", COLUMN_TEXT, false, "the setting"},
	[SETTING_VALUE] = {"value", COLUMN_MIXED, false, "its value now"},
	[SETTING_DEFAULT] = {"default", COLUMN_MIXED, false, "its value in a new pool"},
	[SETTING_MIN] = {"min", COLUMN_MIXED, true, "the least that it can be"},
	[SETTING_MAX] = {"max", COLUMN_MIXED, true, "the most"},
	[SETTING_UNIT] = {"unit", COLUMN_TEXT, true, "of the numbers in JSON: us, bytes or none"},
	[SETTING_MEANING] = {"meaning", COLUMN_TEXT, false, "what it does"},
	{NULL, COLUMN_TEXT, false, NULL},
};

static int unknown_setting(const char *name)
{
	return cli_usage_error("unknown setting '%s'; 'bufctl get' lists them", name);
}

struct listing {
	struct table *table;
	const char *wanted; /* NULL selects every setting. */
	size_t rows;
};

static bool begin_row(struct listing *listing, const char *name, const char *meaning)
{
	if (listing->wanted && strcmp(listing->wanted, name) != 0)
		return false;
	listing->rows++;
	table_add_row(listing->table);
	table_set_text(listing->table, SETTING_NAME, name);
	table_set_text(listing->table, SETTING_MEANING, meaning);
	return true;
}

static int add_policy(const struct bp_stat_info *stat, void *arg)
{
	struct listing *listing = arg;

	if (strcmp(stat->name, POLICY) == 0 &&
	    begin_row(listing, POLICY,
		      "How pages are chosen for eviction: density, clock, lru or lru2")) {
		table_set_text(listing->table, SETTING_VALUE, stat->text);
		table_set_text(listing->table, SETTING_DEFAULT, DEFAULT_POLICY);
	}
	return 0;
}

static int add_setting(const struct bp_setting_info *setting, void *arg)
{
	struct listing *listing = arg;
	enum column_type type = column_type_of(setting->unit);

	if (!begin_row(listing, setting->name, setting->help))
		return 0;
	table_set_as(listing->table, SETTING_VALUE, type, setting->value);
	table_set_as(listing->table, SETTING_DEFAULT, type, setting->default_value);
	table_set_as(listing->table, SETTING_MIN, type, setting->min);
	table_set_as(listing->table, SETTING_MAX, type, setting->max);
	if (type == COLUMN_MICROSECONDS || type == COLUMN_BYTES)
		table_set_text(listing->table, SETTING_UNIT, type == COLUMN_BYTES ? "bytes" : "us");
	return 0;
}

static int run_get(const struct request *request)
{
	struct listing listing = {request->table, request->operands[0], 0};

	if (cli_status(bp_stats(request->pool, add_policy, &listing)) ||
	    cli_status(bp_settings(request->pool, add_setting, &listing)))
		return EXIT_FAILURE;
	return listing.rows ? EXIT_SUCCESS : unknown_setting(listing.wanted);
}

const struct command get_command = {
	.name = "get",
	.summary = "list a pool's settings",
	.details = "List the settings of a pool, or just one, with value, default and meaning.",
	.optional_operand = "SETTING",
	.columns = setting_columns,
	.json_name = "settings",
	.run = run_get,
};

struct assignment {
	const char *name;
	const char *text;
	uint64_t value;
	bool known;
};

static bool parse_time_setting(const struct bp_setting_info *setting, struct assignment *assignment)
{
	char min[FORMAT_MAX];
	char max[FORMAT_MAX];

	if (!option_duration(setting->name, assignment->text, &assignment->value))
		return false;
	if (assignment->value >= setting->min && assignment->value <= setting->max)
		return true;
	cli_usage_error("invalid %s '%s': it must be from %s to %s", setting->name,
			assignment->text, format_duration(min, setting->min),
			format_duration(max, setting->max));
	return false;
}

/* Returns an exit status. */
static int parse_setting(const struct bp_setting_info *setting, void *arg)
{
	struct assignment *assignment = arg;
	bool valid = true;

	if (strcmp(setting->name, assignment->name) != 0)
		return EXIT_SUCCESS;
	assignment->known = true;
	if (strcmp(assignment->text, "default") == 0)
		assignment->value = setting->default_value;
	else if (setting->unit == BP_UNIT_MICROSECONDS)
		valid = parse_time_setting(setting, assignment);
	else if (setting->unit == BP_UNIT_BYTES)
		valid = option_size(setting->name, assignment->text, &assignment->value);
	else
		valid = option_count(setting->name, assignment->text, setting->min, setting->max,
				     &assignment->value);
	return valid ? EXIT_SUCCESS : EXIT_USAGE;
}

static int set_policy(bp_pool *pool, const char *policy)
{
	int err = bp_set_policy(pool, strcmp(policy, "default") == 0 ? DEFAULT_POLICY : policy);

	return err == -EINVAL ? cli_usage_error("%s", bp_errmsg()) : cli_status(err);
}

/* Parses MIN..MAX or "off" into the two settings that bound automatic sizing. */
static int set_autosize(bp_pool *pool, const char *text)
{
	const char *dots = strstr(text, "..");
	uint64_t min = 0;
	uint64_t max = 0;

	if (dots) {
		char *first = cli_allocated(strndup(text, (size_t)(dots - text)));
		bool valid = option_size("MIN", first, &min) && option_size("MAX", dots + 2, &max);

		free(first);
		if (!valid)
			return EXIT_USAGE;
	}
	if (dots ? max == 0 || min > max : strcmp(text, "off") != 0 && strcmp(text, "default") != 0)
		return cli_usage_error(
			"invalid autosize '%s': use MIN..MAX, such as 64M..2G, or off", text);

	int err = bp_set(pool, "autosize_max", max);

	return cli_status(err < 0 ? err : bp_set(pool, "autosize_min", min));
}

static int run_set(const struct request *request)
{
	struct assignment assignment = {.name = request->operands[0], .text = request->operands[1]};

	if (strcmp(assignment.name, POLICY) == 0)
		return set_policy(request->pool, assignment.text);
	if (strcmp(assignment.name, "autosize") == 0)
		return set_autosize(request->pool, assignment.text);

	int result = bp_settings(request->pool, parse_setting, &assignment);

	if (result != 0)
		return result < 0 ? cli_status(result) : result;
	if (!assignment.known)
		return unknown_setting(assignment.name);
	return cli_status(bp_set(request->pool, assignment.name, assignment.value));
}

const struct command set_command = {
	.name = "set",
	.summary = "change a setting of a live pool",
	.details = "Change a setting at once, for everybody; 'bufctl get' lists them.\n"
		   "VALUE is a number, a duration such as 250ms or 5min, a policy, or 'default'.\n"
		   "'autosize MIN..MAX' sets both bounds within which bgwriter follows the advice.",
	.operands = {"SETTING", "VALUE"},
	.run = run_set,
};
