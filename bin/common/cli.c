/* Implements the command-line conventions that all the programs follow. */
#include "cli.h"

#include <bufpool.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *program_name = "";
static const char *command_name;
/* The errno of the first failed write to stdout, or -1 if the cause is lost. */
static int output_error;

/*
 * Opens /dev/null on each closed standard stream. Otherwise a data file could get that fd, and our
 * messages would be written into it.
 */
static void plug_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		/* /dev/null is opened the wrong way round, so that using the stream still fails. */
		int mode = fd == STDIN_FILENO ? O_WRONLY : O_RDONLY;

		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", mode | O_CLOEXEC) < 0)
			exit(EXIT_FAILURE);
	}
}

void cli_init(const char *program)
{
	program_name = program;
	plug_closed_streams();
	(void)setlocale(LC_CTYPE, "");
	(void)signal(SIGXFSZ, SIG_IGN);
	/* stderr is written in whole lines, because several processes often share one log. */
	(void)setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
}

void cli_set_command(const char *command)
{
	command_name = command;
}

bool cli_flush(void)
{
	/* stdio keeps the fact of a failed write, but not its cause. */
	if ((fflush(stdout) != 0 || ferror(stdout)) && !output_error)
		output_error = errno ? errno : -1;
	return !output_error;
}

int cli_finish(int status)
{
	errno = 0;
	cli_flush();
	if (fclose(stdout) != 0 && !output_error)
		output_error = errno;
	if (!output_error)
		return status;
	if (output_error > 0)
		cli_warn("cannot write to standard output: %s", strerror(output_error));
	else
		cli_warn("cannot write to standard output");
	return status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

void cli_print_version(void)
{
	printf("%s (bufpool) %s\n", program_name, bp_version());
}

__attribute__((format(printf, 1, 0))) static void print_message(const char *format, va_list args)
{
	char *message = NULL;

	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	fprintf(stderr, "%s: ", program_name);
	cli_print_text(stderr, message ? message : format);
	fputc('\n', stderr);
	free(message);
}

void cli_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
}

int cli_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
	return EXIT_FAILURE;
}

int cli_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_message(format, args);
	va_end(args);
	fprintf(stderr, "Try '%s%s%s --help'.\n", program_name, command_name ? " " : "",
		command_name ? command_name : "");
	return EXIT_USAGE;
}

int pool_error(void)
{
	return cli_error("%s", bp_errmsg());
}

int cli_status(int64_t result)
{
	return result < 0 ? pool_error() : EXIT_SUCCESS;
}

const char *cli_default_pool(void)
{
	const char *name = getenv("BUFPOOL_NAME");

	if (name && *name)
		return name;
	cli_usage_error("no pool named: give NAME or set BUFPOOL_NAME");
	return NULL;
}

bool cli_colour(void)
{
	const char *refusal = getenv("NO_COLOR");
	const char *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) && term && strcmp(term, "dumb") != 0;
}

void *cli_allocated(void *memory)
{
	if (!memory)
		exit(cli_error("out of memory"));
	return memory;
}

char *cli_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);

	int length = vasprintf(&text, format, args);

	va_end(args);
	return cli_allocated(length < 0 ? NULL : text);
}

bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text);

	return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static bool lists_option(const struct option *options, int key)
{
	for (; options->name; options++)
		if (options->val == key)
			return true;
	return false;
}

int cli_next_option(int argc, char **argv, const struct option *options)
{
	char letters[sizeof(":hV")];

	snprintf(letters, sizeof(letters), ":%s%s", lists_option(options, 'h') ? "h" : "",
		 lists_option(options, 'V') ? "V" : "");
	opterr = 0;

	int key = getopt_long(argc, argv, letters, options, NULL);

	if (key != ':' && key != '?')
		return key;

	const char *word = argv[optind - 1];

	if (key == ':')
		cli_usage_error("option '%s' needs a value", word);
	else if (optopt == 0)
		cli_usage_error("unknown or ambiguous option '%s'", word);
	else if (strncmp(word, "--", 2) == 0 && strchr(word, '=') && lists_option(options, optopt))
		cli_usage_error("option '%s' takes no value", word);
	else
		cli_usage_error("unknown option '-%c'", optopt);
	return '?';
}

/* The length of the UTF-8 character at `text`, or 0. The locale has no say in what JSON accepts. */
static size_t utf8_decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

	*code = text[0];
	if (text[0] < 0x80)
		return 1;
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);

	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3fU);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

static void print_escaped(FILE *stream, const char *text, bool escape_controls)
{
	const unsigned char *next = (const unsigned char *)text;

	while (*next) {
		uint32_t code;
		size_t length = utf8_decode(next, &code);
		bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);

		if (length == 0 || (control && escape_controls)) {
			fprintf(stream, "\\x%02x", *next++);
		} else {
			fwrite(next, 1, length, stream);
			next += length;
		}
	}
}

void cli_print_text(FILE *stream, const char *text)
{
	print_escaped(stream, text, true);
}

static char *copy_escaped(const char *text, bool escape_controls)
{
	char *copy = NULL;
	size_t length = 0;
	FILE *stream = cli_allocated(open_memstream(&copy, &length));

	print_escaped(stream, text, escape_controls);
	return cli_allocated(fclose(stream) == 0 ? copy : NULL);
}

char *cli_printable(const char *text)
{
	return copy_escaped(text, true);
}

char *cli_valid_utf8(const char *text)
{
	return copy_escaped(text, false);
}
