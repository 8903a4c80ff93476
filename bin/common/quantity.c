/* Converts quantities (sizes, durations, counts) between text and numbers. */
#include "cli.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define KIB UINT64_C(1024)
#define SECOND UINT64_C(1000000)
#define FRACTION_SCALE UINT64_C(1000000000)

__extension__ typedef unsigned __int128 wide_t;

/* A unit is printed by the first of its names. */
struct unit {
	uint64_t factor;
	const char *names[6];
};

static const struct unit size_units[] = {
	{1, {"B", "byte", "bytes"}},	       {KIB, {"KiB", "K", "KB", "Ki"}},
	{KIB << 10, {"MiB", "M", "MB", "Mi"}}, {KIB << 20, {"GiB", "G", "GB", "Gi"}},
	{KIB << 30, {"TiB", "T", "TB", "Ti"}}, {0, {NULL}},
};

static const struct unit time_units[] = {
	{1, {"us", "usec"}},
	{1000, {"ms", "msec"}},
	{SECOND, {"s", "sec", "second", "seconds"}},
	{60 * SECOND, {"min", "m", "minute", "minutes"}},
	{3600 * SECOND, {"h", "hr", "hour", "hours"}},
	{86400 * SECOND, {"d", "day", "days"}},
	{0, {NULL}},
};

struct quantity {
	uint64_t whole;
	uint64_t fraction; /* In parts of FRACTION_SCALE. */
	const char *unit;
};

static const char too_large[] = "it is too large";

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static const char *read_digits(const char **text, uint64_t *value)
{
	if (**text == '-')
		return "it cannot be negative";
	if (!is_digit(**text))
		return "it must start with a digit";
	for (*value = 0; is_digit(**text); (*text)++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return too_large;
	return NULL;
}

static const char *read_quantity(const char *text, struct quantity *quantity)
{
	*quantity = (struct quantity){0};

	const char *why = *text == '.' ? NULL : read_digits(&text, &quantity->whole);

	if (why)
		return why;
	if (*text == ',')
		return "a comma is ambiguous; write 1500 or 1.5";
	if (*text == '.') {
		if (!is_digit(*++text))
			return "a digit must follow the point";
		for (uint64_t place = FRACTION_SCALE / 10; is_digit(*text); text++, place /= 10)
			quantity->fraction += place * (uint64_t)(*text - '0');
	}
	quantity->unit = text + strspn(text, " ");
	return NULL;
}

/* Returns 0 for an unknown name. */
static uint64_t unit_factor(const struct unit *units, const char *name)
{
	for (; units->factor; units++)
		for (const char *const *known = units->names; *known; known++)
			if (strcasecmp(*known, name) == 0)
				return units->factor;
	return 0;
}

static const char *scale(const struct quantity *quantity, uint64_t factor, uint64_t *result)
{
	wide_t value = (wide_t)quantity->whole * factor +
		       (wide_t)quantity->fraction * factor / FRACTION_SCALE;

	if (value > UINT64_MAX)
		return too_large;
	/* A fraction may not round to zero, which often means "never" or "the default". */
	if (value == 0 && quantity->fraction != 0)
		return "it is too small";
	*result = (uint64_t)value;
	return NULL;
}

static const char *share_of_memory(const struct quantity *percent, uint64_t *bytes)
{
	long pages = sysconf(_SC_PHYS_PAGES);

	if (percent->whole > 100 || (percent->whole == 100 && percent->fraction != 0))
		return "it is more than all the memory";
	if (pages <= 0)
		return "the size of the memory is unknown";
	return scale(percent, (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) / 100, bytes);
}

const char *parse_size(const char *text, uint64_t *bytes)
{
	struct quantity quantity;
	const char *why = read_quantity(text, &quantity);

	if (why)
		return why;
	if (strcmp(quantity.unit, "%") == 0)
		return share_of_memory(&quantity, bytes);

	uint64_t factor = *quantity.unit ? unit_factor(size_units, quantity.unit) : 1;

	if (factor == 0)
		return "the unit must be K, M, G, T or %";
	if (factor == 1 && quantity.fraction != 0)
		return "a fraction needs a unit, such as M or G";
	return scale(&quantity, factor, bytes);
}

const char *parse_duration(const char *text, uint64_t *microseconds)
{
	struct quantity quantity;
	const char *why = read_quantity(text, &quantity);

	if (why)
		return why;

	uint64_t factor = *quantity.unit ? unit_factor(time_units, quantity.unit) : SECOND;

	if (factor == 0)
		return "the unit must be us, ms, s, min, h or d";
	return scale(&quantity, factor, microseconds);
}

const char *parse_count(const char *text, uint64_t *count)
{
	const char *why = read_digits(&text, count);

	if (why)
		return why;
	return *text ? "it must be a whole number" : NULL;
}

static bool accept_value(const char *option, const char *text, const char *why)
{
	if (why)
		cli_usage_error("invalid %s '%s': %s", option, text, why);
	return !why;
}

bool option_size(const char *option, const char *text, uint64_t *bytes)
{
	return accept_value(option, text, parse_size(text, bytes));
}

bool option_duration(const char *option, const char *text, uint64_t *microseconds)
{
	return accept_value(option, text, parse_duration(text, microseconds));
}

bool option_timeout(const char *text, int *milliseconds)
{
	uint64_t microseconds = 0;
	const char *why = parse_duration(text, &microseconds);

	if (!why && microseconds > UINT64_C(1000) * INT_MAX)
		why = too_large;
	if (!why)
		*milliseconds = (int)((microseconds + 999) / 1000);
	return accept_value("--timeout", text, why);
}

bool option_page_size(const char *text, uint32_t *bytes)
{
	uint64_t value = 0;
	const char *why = parse_size(text, &value);

	if (!why && (value < 4 * KIB || value > 64 * KIB || (value & (value - 1)) != 0))
		why = "it must be a power of two from 4K to 64K";
	if (!why)
		*bytes = (uint32_t)value;
	return accept_value("--page-size", text, why);
}

bool option_count(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *count)
{
	char range[80];
	const char *why = parse_count(text, count);

	if (!why && (*count < min || *count > max)) {
		snprintf(range, sizeof(range), "it must be from %" PRIu64 " to %" PRIu64, min, max);
		why = range;
	}
	return accept_value(option, text, why);
}

static char *format_quantity(char buffer[FORMAT_MAX], const struct unit *unit, uint64_t value)
{
	while (unit[1].factor && value >= unit[1].factor)
		unit++;
	if (value % unit->factor == 0)
		snprintf(buffer, FORMAT_MAX, "%" PRIu64 " %s", value / unit->factor,
			 unit->names[0]);
	else
		snprintf(buffer, FORMAT_MAX, "%.1f %s", (double)value / (double)unit->factor,
			 unit->names[0]);
	return buffer;
}

char *format_size(char buffer[FORMAT_MAX], uint64_t bytes)
{
	return format_quantity(buffer, size_units, bytes);
}

char *format_duration(char buffer[FORMAT_MAX], uint64_t microseconds)
{
	if (microseconds == 0)
		return memcpy(buffer, "0 s", sizeof("0 s"));
	return format_quantity(buffer, time_units, microseconds);
}
