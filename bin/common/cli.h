/* The command-line conventions that all the programs follow. */
#ifndef BIN_COMMON_CLI_H
#define BIN_COMMON_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CLI_PRINTF(n) __attribute__((format(printf, (n), (n) + 1)))

enum {
	EXIT_USAGE = 2
};

/* A program calls this first. It sets the locale, and turns SIGXFSZ into a write error. */
void cli_init(const char *program);
/* Names the subcommand in the hint that follows a usage error. */
void cli_set_command(const char *command);
/* Flushes stdout. Returns false once a write has failed; cli_finish() then tells why. */
bool cli_flush(void);
/* Call last, as `return cli_finish(status)`: a failed write to stdout turns 0 into 1. */
int cli_finish(int status);
void cli_print_version(void);

/* Prints "PROGRAM: message" as one line on stderr, escaped as by cli_print_text(). */
CLI_PRINTF(1) void cli_warn(const char *format, ...);
/* As cli_warn(); returns EXIT_FAILURE. */
CLI_PRINTF(1) int cli_error(const char *format, ...);
/* As cli_warn(), then points to --help; returns EXIT_USAGE. */
CLI_PRINTF(1) int cli_usage_error(const char *format, ...);
/* Reports bp_errmsg() as by cli_error(), and returns EXIT_FAILURE. */
int pool_error(void);
/* As pool_error() if `result` is negative; otherwise returns EXIT_SUCCESS. */
int cli_status(int64_t result);
/* Returns $BUFPOOL_NAME, or NULL after a usage error. */
const char *cli_default_pool(void);
/* Whether standard output is a terminal that wants colour. */
bool cli_colour(void);
/* Exits with a message if an allocation gave NULL. */
void *cli_allocated(void *memory);
/* Formats a string, which the caller frees. */
CLI_PRINTF(1) char *cli_format(const char *format, ...);
bool ends_with(const char *text, const char *end);

/* getopt_long() for long options, plus -h and -V if listed. After '?', return EXIT_USAGE. */
int cli_next_option(int argc, char **argv, const struct option *options);

/* Prints users' text, with control characters and invalid UTF-8 as \xNN. */
void cli_print_text(FILE *stream, const char *text);
/* Returns the text escaped as by cli_print_text(). The caller frees it. */
char *cli_printable(const char *text);
/* Returns a copy with only invalid UTF-8 written as \xNN. The caller frees it. */
char *cli_valid_utf8(const char *text);

/* Each parse function returns NULL, or why the text was refused. */

/* A size is 4096, 16m, 16MB, "16 MiB", 1.5G, 16384kB (all powers of 1024), or 25% of the memory. */
const char *parse_size(const char *text, uint64_t *bytes);
/* A duration is 250ms, 1.5s, "5 min", 2h or 1d; a bare number counts seconds. */
const char *parse_duration(const char *text, uint64_t *microseconds);
/* A count has decimal digits only. */
const char *parse_count(const char *text, uint64_t *count);

/* These parse an option's value. They return false after a usage error that names `option`. */
bool option_size(const char *option, const char *text, uint64_t *bytes);
bool option_duration(const char *option, const char *text, uint64_t *microseconds);
/* Parses --timeout into the argument of bp_set_timeout(). */
bool option_timeout(const char *text, int *milliseconds);
bool option_page_size(const char *text, uint32_t *bytes);
bool option_count(const char *option, const char *text, uint64_t min, uint64_t max,
		  uint64_t *count);

/* These write "512 B", "1.5 GiB", "250 ms" or "5 min", and return `buffer`. */
enum {
	FORMAT_MAX = 32
};
char *format_size(char buffer[FORMAT_MAX], uint64_t bytes);
char *format_duration(char buffer[FORMAT_MAX], uint64_t microseconds);

#endif
