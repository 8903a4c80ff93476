/* Parses and checks the options that tell what a trace's columns hold. */
#include "layout.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "fields.h"

#define MAX_UNIT_BYTES (UINT64_C(1) << 30)

const char *role_option(enum role role)
{
	static const char *const options[ROLE_COUNT] = {
		[ROLE_PAGE] = "--column-page",	   [ROLE_OFFSET] = "--column-offset",
		[ROLE_OBJECT] = "--column-object", [ROLE_LENGTH] = "--column-length",
		[ROLE_FILE] = "--column-file",	   [ROLE_OP] = "--column-op",
	};

	return options[role];
}

bool layout_has(const struct layout *layout, enum role role)
{
	for (size_t i = 0; i < layout->column_count; i++)
		if (layout->columns[i].role == role)
			return true;
	return false;
}

static enum op find_word(const struct op_word *words, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (strcasecmp(words[i].text, text) == 0)
			return words[i].op;
	return OP_UNKNOWN;
}

enum op layout_op(const struct layout *layout, const char *word)
{
	static const struct op_word usual[] = {
		{"r", OP_READ}, {"read", OP_READ}, {"w", OP_WRITE}, {"write", OP_WRITE}};
	enum op op = find_word(layout->words, layout->word_count, word);

	return op == OP_UNKNOWN ? find_word(usual, ARRAY_COUNT(usual), word) : op;
}

/* The static functions below return 0, or EXIT_USAGE after a message. */

static int take_column(struct layout *layout, enum role role, const char *text)
{
	uint64_t number = 0;

	if (role != ROLE_FILE && layout_has(layout, role))
		return cli_usage_error("%s is given twice", role_option(role));
	if (layout->column_count == MAX_NAMED_COLUMNS)
		return cli_usage_error("at most %d columns can be named", MAX_NAMED_COLUMNS);
	if (text[strspn(text, "0123456789")] == '\0' &&
	    !option_count(role_option(role), text, 1, MAX_ROW_FIELDS, &number))
		return EXIT_USAGE;
	layout->columns[layout->column_count++] = (struct named_column){role, text, (size_t)number};
	return 0;
}

static int take_word(struct layout *layout, enum op op, const char *text)
{
	enum op known = find_word(layout->words, layout->word_count, text);

	if (known != OP_UNKNOWN && known != op)
		return cli_usage_error("'%s' is in two of --op-read, --op-write and --op-skip",
				       text);
	if (layout->word_count == MAX_OP_WORDS)
		return cli_usage_error("at most %d operations can be named", MAX_OP_WORDS);
	layout->words[layout->word_count++] = (struct op_word){text, op};
	return 0;
}

static int take_unit(const char *option, const char *text, uint64_t *bytes)
{
	if (strcmp(text, "page") == 0)
		*bytes = UNIT_PAGE;
	else if (!option_size(option, text, bytes))
		return EXIT_USAGE;
	else if (*bytes == 0 || *bytes > MAX_UNIT_BYTES)
		return cli_usage_error("invalid %s '%s': it must be from 1 to 1G", option, text);
	return 0;
}

static int take_delimiter(struct layout *layout, const char *text)
{
	if (strcmp(text, "tab") == 0)
		text = "\t";
	else if (strcmp(text, "space") == 0)
		text = " ";
	if (strlen(text) != 1 || text[0] == '"' || isalnum((unsigned char)text[0]))
		return cli_usage_error(
			"invalid --delimiter '%s': give a punctuation mark, 'tab' or 'space'",
			text);
	layout->delimiter = text[0];
	return 0;
}

static int take_header(struct layout *layout, const char *text)
{
	if (strcmp(text, "yes") != 0 && strcmp(text, "no") != 0)
		return cli_usage_error("invalid --header '%s': it must be yes or no", text);
	layout->header = text[0] == 'y' ? HEADER_YES : HEADER_NO;
	return 0;
}

bool layout_take_option(struct layout *layout, int key, char *text)
{
	int status = 0;

	switch (key) {
	case KEY_COLUMN + ROLE_FILE:
		while (text && !status)
			status = take_column(layout, ROLE_FILE, strsep(&text, ","));
		return !status;
	case KEY_OP + OP_READ:
	case KEY_OP + OP_WRITE:
	case KEY_OP + OP_SKIP:
		while (text && !status)
			status = take_word(layout, (enum op)(key - KEY_OP), strsep(&text, ","));
		return !status;
	case KEY_OFFSET_UNIT:
		return !take_unit("--offset-unit", text, &layout->offset_unit);
	case KEY_LENGTH_UNIT:
		return !take_unit("--length-unit", text, &layout->length_unit);
	case KEY_DELIMITER:
		return !take_delimiter(layout, text);
	case KEY_HEADER:
		return !take_header(layout, text);
	case KEY_SKIP_LINES:
		return option_count("--skip-lines", text, 0, UINT32_MAX, &layout->skip_lines);
	default:
		return key >= KEY_COLUMN && key < KEY_COLUMN + ROLE_COUNT &&
		       !take_column(layout, (enum role)(key - KEY_COLUMN), text);
	}
}

static int check_options(const struct layout *layout)
{
	int places = layout_has(layout, ROLE_PAGE) + layout_has(layout, ROLE_OFFSET) +
		     layout_has(layout, ROLE_OBJECT);
	bool has_length = layout_has(layout, ROLE_LENGTH);

	if (places != 1 && (layout->column_count > 0 || layout->delimiter || layout->header))
		return cli_usage_error(
			"give one of --column-page, --column-offset and --column-object");
	if (layout->offset_unit && !layout_has(layout, ROLE_OFFSET))
		return cli_usage_error("--offset-unit needs --column-offset");
	if (layout->length_unit && !has_length)
		return cli_usage_error("--length-unit needs --column-length");
	if (layout->word_count > 0 && !layout_has(layout, ROLE_OP))
		return cli_usage_error("--op-read, --op-write and --op-skip need --column-op");
	if (has_length && layout_has(layout, ROLE_OBJECT))
		return cli_usage_error(
			"--column-length does not go with --column-object, which takes one page");
	if (has_length && !layout->length_unit &&
	    (layout_has(layout, ROLE_PAGE) || layout->offset_unit > 1))
		return cli_usage_error("lengths may count bytes, blocks or pages: give "
				       "--length-unit 1, a block's size or 'page'");
	if (layout->length_unit > 1 && !layout->offset_unit && layout_has(layout, ROLE_OFFSET))
		return cli_usage_error("offsets may count bytes, blocks or pages: give "
				       "--offset-unit 1, a block's size or 'page'");
	for (size_t i = 0; i < layout->column_count; i++)
		if (!layout->columns[i].number && layout->header == HEADER_NO)
			return cli_usage_error("with --header no, %s needs a number",
					       role_option(layout->columns[i].role));
	return 0;
}

static uint64_t unit_bytes(uint64_t unit, uint32_t page_size)
{
	if (unit == UNIT_PAGE)
		return page_size;
	return unit ? unit : 1;
}

bool layout_finish(struct layout *layout, uint32_t page_size)
{
	if (check_options(layout))
		return false;
	if (layout_has(layout, ROLE_PAGE))
		layout->offset_unit = UNIT_PAGE;
	layout->offset_unit = unit_bytes(layout->offset_unit, page_size);
	layout->length_unit = unit_bytes(layout->length_unit, page_size);
	layout->page_size = page_size;
	return true;
}
