/* Splits a line into fields, with the quoting of CSV. */
#include "fields.h"

#include <stdbool.h>
#include <string.h>

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

char fields_delimiter(const char *line)
{
	char found = ' ';
	bool quoted = false;

	for (line += strspn(line, FIELD_BLANKS); *line; line++) {
		quoted ^= *line == '"';
		if (quoted || !strchr(",;|\t", *line) || *line == found)
			continue;
		/* Tabs at the end of a line are padding. */
		if (line[strspn(line, FIELD_BLANKS)] == '\0')
			break;
		if (found != ' ')
			return '\0';
		found = *line;
	}
	return found;
}

static bool ends_field(char c, char delimiter)
{
	return c == '\0' || c == delimiter || (delimiter == ' ' && c == '\t');
}

/* Moves the text in quotes to `field`. Returns what follows the closing quote, or NULL. */
static char *unquote(char *field)
{
	for (char *from = field + 1; *from; *field++ = *from++) {
		if (*from == '"' && *++from != '"') {
			*field = '\0';
			return from;
		}
	}
	return NULL;
}

/* Drops the blanks around a field. */
static char *trim(char *field)
{
	size_t length = strlen(field);

	while (length > 0 && is_blank(field[length - 1]))
		field[--length] = '\0';
	return field + strspn(field, FIELD_BLANKS);
}

const char *fields_split(struct fields *fields, char *line, char delimiter)
{
	const char *padding = delimiter == '\t' ? " " : FIELD_BLANKS;

	fields->count = fields->filled = 0;
	for (bool more = true; more; line++) {
		char *field = line += strspn(line, padding);

		if (delimiter == ' ' && *field == '\0')
			break;
		if (fields->count == MAX_ROW_FIELDS)
			return "the row has over 256 fields";
		if (*field == '"') {
			line = unquote(field);
			if (!line)
				return "a quote is not closed on its line";
			if (delimiter != ' ')
				line += strspn(line, padding);
			if (!ends_field(*line, delimiter))
				return "text follows a closing quote; check --delimiter";
		}
		while (!ends_field(*line, delimiter))
			line++;
		more = *line != '\0';
		*line = '\0';
		field = trim(field);
		fields->text[fields->count++] = field;
		if (*field)
			fields->filled = fields->count;
	}
	return NULL;
}
