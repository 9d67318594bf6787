#include "helper/builtin/pattern.h"

#include <limits.h>

#include "base/text.h"

/* Takes one character. A byte that is not UTF-8 stands for itself. */
static uint32_t take_character(const char **text)
{
    size_t length = utf8_length(*text, strnlen(*text, 4));
    uint32_t code = length > 1 ? utf8_decode(*text, length) : (unsigned char)**text;
    *text += MAX(length, 1);
    return code;
}

/* The "]" that closes the set which starts here, or NULL. */
static const char *set_end(const char *set)
{
    const char *first = set + 1 + (set[1] == '!' || set[1] == '^');
    return *first ? strchr(first + 1, ']') : NULL;
}

static bool set_holds(const char *set, const char *end, uint32_t code)
{
    bool negated = set[1] == '!' || set[1] == '^';
    for (const char *at = set + 1 + negated; at < end;) {
        uint32_t low = take_character(&at);
        uint32_t high = low;
        if (*at == '-' && at + 1 < end) {
            at++;
            high = take_character(&at);
        }
        if (low <= code && code <= high)
            return !negated;
    }
    return negated;
}

/* Takes one element of the pattern other than a star. */
static bool element_matches(const char **part, uint32_t code)
{
    const char *start = *part;
    const char *end = *start == '[' ? set_end(start) : NULL;
    if (end) {
        *part = end + 1;
        return set_holds(start, end, code);
    }
    if (*start == '\\' && start[1])
        (*part)++;
    return take_character(part) == code || *start == '?';
}

/* Only the last star ever needs to take more, so the time is the product of the two lengths. */
static bool name_matches(const char *part, const char *name)
{
    const char *after_star = NULL;
    const char *star_took = NULL;
    while (*name) {
        if (*part == '*') {
            after_star = ++part;
            star_took = name;
        } else if (!*part || !element_matches(&part, take_character(&name))) {
            if (!after_star)
                return false;
            take_character(&star_took);
            part = after_star;
            name = star_took;
        }
    }
    return part[strspn(part, "*")] == '\0';
}

static void add_alternative(Pattern *pattern, const char *text)
{
    const char *last = "";
    for (const char *at = text; *at; at += *at == '/') {
        const char *part = arena_slice(&pattern->arena, at, strcspn(at, "/"));
        at += strcspn(at, "/");
        if (*part && !same(part, ".") && vec_push(&pattern->parts, part))
            last = part;
    }
    if (same(last, "**"))
        vec_push(&pattern->parts, "*");
    vec_push(&pattern->parts, NULL);
}

/* The next comma or closing brace of the group that `at` is in, or NULL. */
static const char *choice_end(const char *at)
{
    for (int depth = 0; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (depth == 0 && (*at == ',' || *at == '}'))
            return at;
        else
            depth += (*at == '{') - (*at == '}');
    }
    return NULL;
}

/* The first "{" that has a comma and is closed. Others are plain text, as in a shell. */
static const char *find_group(const char *text, const char **close)
{
    for (const char *at = text; *at; at += 1 + (*at == '\\' && at[1])) {
        const char *end = *at == '{' ? choice_end(at + 1) : NULL;
        bool has_comma = end && *end == ',';
        while (end && *end == ',')
            end = choice_end(end + 1);
        *close = end;
        if (has_comma && end)
            return at;
    }
    return NULL;
}

static void expand(Pattern *pattern, Strings *pending, const char *text)
{
    const char *close;
    const char *open = find_group(text, &close);
    if (!open) {
        add_alternative(pattern, text);
        return;
    }
    for (const char *at = open; at != close; at = choice_end(at + 1))
        vec_push(pending, arena_printf(&pattern->arena, "%.*s%.*s%s", (int)(open - text), text,
                                       (int)(choice_end(at + 1) - at - 1), at + 1, close + 1));
}

/* Each may cost a scan of the whole text, for each alternative. */
static bool has_too_many_braces(const char *text)
{
    enum {
        MAX_BRACES = 64
    };
    size_t count = 0;
    for (const char *at = text; (at = strchr(at, '{')); at++)
        count++;
    return count > MAX_BRACES;
}

int pattern_compile(Pattern *pattern, const char *text)
{
    AUTO_VEC Strings pending = {0};
    errno = E2BIG;
    if (strlen(text) > PATTERN_MAX_LENGTH || has_too_many_braces(text))
        return -1;
    vec_push(&pending, text);
    for (size_t i = 0; i < pending.count; i++) {
        expand(pattern, &pending, pending.items[i]);
        if (pending.count > PATTERN_MAX_PARTS || pattern->parts.count > PATTERN_MAX_PARTS) {
            errno = E2BIG;
            return -1;
        }
    }
    errno = ENOMEM;
    return pending.failed || pattern->parts.failed || pattern->arena.failed ? -1 : 0;
}

void pattern_free(Pattern *pattern)
{
    vec_free(&pattern->parts);
    arena_free(&pattern->arena);
}

static bool has_place(const Places *places, size_t index)
{
    return places->bits[index / 64] >> (index % 64) & 1;
}

static bool is_any_depth(const char *part)
{
    return part && same(part, "**");
}

/* `**` may also stand for nothing, so the part after it is a place too. */
static void add_place(const Pattern *pattern, Places *places, size_t index)
{
    do
        places->bits[index / 64] |= (uint64_t)1 << (index % 64);
    while (is_any_depth(pattern->parts.items[index++]) && !has_place(places, index));
}

Places pattern_start(const Pattern *pattern)
{
    Places places = {0};
    for (size_t i = 0; i < pattern->parts.count; i++)
        if (i == 0 || !pattern->parts.items[i - 1])
            add_place(pattern, &places, i);
    return places;
}

Places pattern_step(const Pattern *pattern, const Places *from, const char *name, bool passable)
{
    Places places = {0};
    for (size_t i = 0; i < pattern->parts.count; i++) {
        const char *part = pattern->parts.items[i];
        if (!part || !has_place(from, i))
            continue;
        if (is_any_depth(part) ? passable : name_matches(part, name))
            add_place(pattern, &places, is_any_depth(part) ? i : i + 1);
    }
    return places;
}

static bool has_place_at(const Pattern *pattern, const Places *places, bool an_end)
{
    for (size_t i = 0; i < pattern->parts.count; i++)
        if (has_place(places, i) && an_end == !pattern->parts.items[i])
            return true;
    return false;
}

bool pattern_is_matched(const Pattern *pattern, const Places *places)
{
    return has_place_at(pattern, places, true);
}

bool pattern_wants_more(const Pattern *pattern, const Places *places)
{
    return has_place_at(pattern, places, false);
}

bool pattern_matches_path(const Pattern *pattern, const char *path)
{
    Places places = pattern_start(pattern);
    for (const char *at = path; *at; at += *at == '/') {
        char name[NAME_MAX + 1] = "";
        size_t length = strcspn(at, "/");
        memcpy(name, at, MIN(length, NAME_MAX));
        places = pattern_step(pattern, &places, name, true);
        at += length;
    }
    return pattern_is_matched(pattern, &places);
}
