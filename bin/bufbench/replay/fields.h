/* Splits a line into fields, with the quoting of CSV. */
#ifndef BUFBENCH_REPLAY_FIELDS_H
#define BUFBENCH_REPLAY_FIELDS_H

#include <stddef.h>

#define MAX_ROW_FIELDS 256
#define FIELD_BLANKS " \t"

struct fields {
	char *text[MAX_ROW_FIELDS];
	size_t count;
	size_t filled; /* The count without the empty fields at the end. */
};

/* Returns the line's one kind of delimiter: ' ' if it has none, and '\0' if it has several. */
char fields_delimiter(const char *line);
/* Cuts `line` up in place; ' ' stands for any run of blanks. Returns NULL, or the fault. */
const char *fields_split(struct fields *fields, char *line, char delimiter);

#endif
