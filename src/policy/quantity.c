#include "policy/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define SECOND UINT64_C(1000000)
#define DIGITS "0123456789"

typedef struct {
    const char *name;
    uint64_t factor;
} Unit;

typedef struct {
    const char *noun;
    const char *examples;
    const Unit *units; /* largest first, with the spelling to print first; ends with {0} */
    uint64_t most;
    const char *most_text;
    bool whole;
} Measure;

/* clang-format off */
static const Unit size_units[] = {
    {"T", GIB << 10}, {"TB", GIB << 10}, {"TiB", GIB << 10},
    {"G", GIB}, {"GB", GIB}, {"GiB", GIB},
    {"M", MIB}, {"MB", MIB}, {"MiB", MIB},
    {"K", KIB}, {"KB", KIB}, {"KiB", KIB},
    {"", 1}, {"B", 1}, {0},
};
static const Unit time_units[] = {
    {"d", 86400 * SECOND}, {"h", 3600 * SECOND}, {"m", 60 * SECOND}, {"min", 60 * SECOND},
    {"s", SECOND}, {"", SECOND}, {"ms", 1000}, {"us", 1}, {0},
};
static const Unit no_units[] = {{"", 1}, {0}};

static const Measure sizes = {"size", "512M or 1.5GiB", size_units, GIB << 20, "1024T", false};
static const Measure times = {"time", "30, 0.5, 30s or 5m", time_units, SECOND * 86400 * 3650,
                              "3650d", false};
static const Measure counts = {"whole number", "64", no_units, INT32_MAX, "2147483647", true};
/* clang-format on */

static const Unit *find_unit(const Unit *units, const char *name)
{
    while (units->name && strcasecmp(units->name, name) != 0)
        units++;
    return units->name ? units : NULL;
}

/* digits × factor, or UINT64_MAX if that overflows. */
static uint64_t scale_whole(const char *digits, size_t length, uint64_t factor)
{
    uint64_t total = 0;
    for (size_t at = 0; at < length; at++)
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, factor * (uint64_t)(digits[at] - '0'), &total))
            return UINT64_MAX;
    return total;
}

/* 0.digits × factor, rounded down. */
static uint64_t scale_fraction(const char *digits, size_t length, uint64_t factor)
{
    uint64_t total = 0;
    while (length-- > 0)
        total = (total + factor * (uint64_t)(digits[length] - '0')) / 10;
    return total;
}

static int parse(const Measure *measure, const char *text, uint64_t *out, Error *err)
{
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.' && !measure->whole);
    size_t places = strspn(fraction, DIGITS);
    const Unit *unit = find_unit(measure->units, fraction + places + (fraction[places] == ' '));
    if (whole + places == 0 || !unit) {
        fail(err, "policy", "\"%.60s\" is not a %s above zero", text, measure->noun);
        return with_fix(err, "write it like %s", measure->examples);
    }
    uint64_t number = scale_whole(text, whole, unit->factor);
    if (number <= measure->most)
        number += scale_fraction(fraction, places, unit->factor);
    if (number > measure->most)
        return fail(err, "policy", "\"%.60s\" is too large: the most is %s", text,
                    measure->most_text);
    if (number == 0) {
        fail(err, "policy", "\"%.60s\" is not a %s above zero", text, measure->noun);
        return with_fix(err, "leave the option out to get its default");
    }
    *out = number;
    return 0;
}

int size_parse(const char *text, uint64_t *bytes, Error *err)
{
    return parse(&sizes, text, bytes, err);
}

int time_parse(const char *text, uint64_t *microseconds, Error *err)
{
    return parse(&times, text, microseconds, err);
}

int count_parse(const char *text, uint64_t *count, Error *err)
{
    return parse(&counts, text, count, err);
}

static QuantityText format(const Unit *unit, uint64_t number)
{
    while (number % unit->factor != 0)
        unit++;
    QuantityText out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", number / unit->factor, unit->name);
    return out;
}

QuantityText size_text(uint64_t bytes)
{
    return format(size_units, bytes);
}

QuantityText time_text(uint64_t microseconds)
{
    return format(time_units, microseconds);
}
