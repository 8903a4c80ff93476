/* Folds text between words, which libsmartcols and ncurses do not: they fold at any character. */
#include "fold.h"

#include "bin/common/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

enum {
	USUAL_COLUMNS = 80,
	LEAST_WIDTH = 20 /* With less room beside the indent, the terminal folds better. */
};

size_t terminal_columns(void)
{
	struct winsize window;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
									       : USUAL_COLUMNS;
}

/* Returns the bytes of the characters that fit in `width` columns; always those of the first. */
static size_t fitting_length(const char *text, size_t width)
{
	size_t length = 0;

	for (size_t used = 0; text[length];) {
		wchar_t character;
		int bytes = mbtowc(&character, text + length, MB_CUR_MAX);

		used += bytes > 0 ? (size_t)MAX(wcwidth(character), 0) : 1;
		if (used > width && length > 0)
			break;
		length += (size_t)MAX(bytes, 1);
	}
	return length;
}

size_t fold_line(const char *text, size_t width, const char **next)
{
	size_t length = fitting_length(text, width);

	if (text[length] && text[length] != ' ') {
		const char *space = memrchr(text, ' ', length);
		const char *word = space ? space + 1 : text;
		const char *slash = memrchr(word, '/', length - (size_t)(word - text));

		if (slash && slash > word && fitting_length(word, width) < strcspn(word, " "))
			length = (size_t)(slash + 1 - text);
		else if (space)
			length = (size_t)(space - text);
	}
	*next = text + length + (text[length] == ' ');
	return length;
}

void print_folded(const char *text, size_t indent)
{
	char *printable = cli_printable(text);
	size_t columns = terminal_columns();
	size_t width = columns >= indent + LEAST_WIDTH ? columns - indent : SIZE_MAX;

	for (const char *line = printable, *next; *line; line = next) {
		if (line > printable)
			printf("\n%*s", (int)indent, "");
		printf("%.*s", (int)fold_line(line, width, &next), line);
	}
	free(printable);
}
