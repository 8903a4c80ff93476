/* Fits sentences into the width of a terminal. */
#ifndef BIN_BUFCTL_FOLD_H
#define BIN_BUFCTL_FOLD_H

#include <stddef.h>

/* Returns the width of standard output's terminal, or 80 if it tells none. */
size_t terminal_columns(void);
/*
 * Returns how many bytes of the printable `text` go on a line of `width` columns, and sets *next
 * to the rest. A line ends between words; a word that no line can hold is split after a slash.
 */
size_t fold_line(const char *text, size_t width, const char **next);
/* Prints users' text, with the cursor at column `indent` and later lines indented as far. */
void print_folded(const char *text, size_t indent);

#endif
