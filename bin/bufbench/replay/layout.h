/* The options that tell what a trace's columns hold. Start from a zeroed layout. */
#ifndef BUFBENCH_REPLAY_LAYOUT_H
#define BUFBENCH_REPLAY_LAYOUT_H

#include "bin/common/cli.h"

#define MAX_NAMED_COLUMNS 16
#define MAX_OP_WORDS 64
#define UNIT_PAGE UINT64_MAX

enum role {
	ROLE_PAGE,
	ROLE_OFFSET,
	ROLE_OBJECT,
	ROLE_LENGTH,
	ROLE_FILE,
	ROLE_OP,
	ROLE_COUNT
};

enum op {
	OP_READ,
	OP_WRITE,
	OP_SKIP,
	OP_UNKNOWN
};

enum header {
	HEADER_UNSTATED,
	HEADER_YES,
	HEADER_NO
};

struct layout {
	struct named_column {
		enum role role;
		const char *text;
		size_t number; /* From 1; 0 if `text` is a name in the header. */
	} columns[MAX_NAMED_COLUMNS];
	size_t column_count;
	struct op_word {
		const char *text;
		enum op op;
	} words[MAX_OP_WORDS];
	size_t word_count;
	/* After layout_finish(), both are in bytes, and a page's number is an offset in pages. */
	uint64_t offset_unit;
	uint64_t length_unit;
	uint64_t skip_lines;
	uint32_t page_size;
	enum header header;
	char delimiter; /* '\0' if unstated; ' ' for any run of spaces and tabs. */
};

enum layout_key {
	KEY_COLUMN = 512,		  /* Plus a role. */
	KEY_OP = KEY_COLUMN + ROLE_COUNT, /* Plus an operation. */
	KEY_OFFSET_UNIT = KEY_OP + OP_UNKNOWN,
	KEY_LENGTH_UNIT,
	KEY_DELIMITER,
	KEY_HEADER,
	KEY_SKIP_LINES
};

/* Returns false after a usage error, and for a key that is no layout_key. `text` is kept. */
bool layout_take_option(struct layout *layout, int key, char *text);
/* Checks the options against each other. Returns false after a usage error. */
bool layout_finish(struct layout *layout, uint32_t page_size);
bool layout_has(const struct layout *layout, enum role role);
enum op layout_op(const struct layout *layout, const char *word);
/* The option that names a column for `role`. */
const char *role_option(enum role role);

#endif
