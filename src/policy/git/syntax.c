#include "policy/git/syntax.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/redact.h"
#include "policy/inspect.h"

#define BLANK " \t\r"

static size_t name_length(const char *at, bool with_dots)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '-' ||
           (with_dots && at[length] == '.'))
        length++;
    return length;
}

static char *lower_copy(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    for (size_t i = 0; copy && i < length; i++)
        copy[i] = (char)tolower((unsigned char)text[i]);
    return copy;
}

/* Each of these takes the place to start at, and returns where it ended, or NULL. */

static const char *parse_header(Arena *arena, const char *at, Buf *scratch, Setting *setting)
{
    size_t length = name_length(at, true);
    char *section = lower_copy(arena, at, length);
    if (!section || length == 0)
        return NULL;
    at += length;
    setting->section = section;
    setting->subsection = NULL;
    if (*at == ']') {
        char *dot = strchr(section, '.');
        if (dot) {
            *dot = '\0';
            setting->subsection = dot + 1;
        }
        return at + 1;
    }
    at += strspn(at, BLANK);
    if (*at++ != '"')
        return NULL;
    for (; *at != '"'; at++) {
        at += *at == '\\';
        if (*at == '\0' || *at == '\n')
            return NULL;
        buf_putc(scratch, *at);
    }
    setting->subsection = arena_copy(arena, buf_text(scratch));
    return at[1] == ']' ? at + 2 : NULL;
}

static const char *parse_escape(const char *at, Buf *value)
{
    static const char letters[] = "ntb\"\\";
    static const char meanings[] = "\n\t\b\"\\";
    at += starts_with(at, "\r\n");
    if (*at == '\0' || *at == '\n')
        return at + (*at == '\n');
    const char *letter = strchr(letters, *at);
    if (!letter)
        return NULL;
    buf_putc(value, meanings[letter - letters]);
    return at + 1;
}

static const char *parse_value(const char *at, Buf *value)
{
    bool quoted = false;
    size_t kept = 0; /* white space at the end counts only within quotes */
    while (at && *at && *at != '\n' && (quoted || (*at != '#' && *at != ';'))) {
        char byte = *at++;
        if (!quoted && strchr(BLANK, byte)) {
            if (value->size > 0)
                buf_putc(value, byte);
            continue;
        }
        if (byte == '\\')
            at = parse_escape(at, value);
        else if (byte == '"')
            quoted = !quoted;
        else
            buf_putc(value, byte);
        kept = value->size;
    }
    buf_resize(value, kept);
    return quoted ? NULL : at;
}

static const char *parse_setting(Arena *arena, const char *at, Buf *scratch, Setting *setting)
{
    size_t length = name_length(at, false);
    setting->name = lower_copy(arena, at, length);
    setting->value = NULL;
    if (!setting->name || !isalpha((unsigned char)*at))
        return NULL;
    at += length;
    at += strspn(at, BLANK);
    if (*at != '=')
        return *at == '\0' || *at == '\n' ? at : NULL;
    at = parse_value(at + 1, scratch);
    setting->value = arena_copy(arena, buf_text(scratch));
    return at;
}

/* Widens the span from the name and value to the whole line. */
static void set_span(Setting *setting, const char *text, const char *start, const char *end)
{
    while (start > text && strchr(BLANK, start[-1]))
        start--;
    end += strcspn(end, "\n");
    setting->start = (size_t)(start - text);
    setting->end = (size_t)(end - text) + (*end == '\n');
}

bool settings_parse(Arena *arena, const char *text, Settings *out)
{
    AUTO_BUF Buf scratch = {0};
    Setting setting = {.section = ""};
    const char *at = starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    while (at && *(at += strspn(at, BLANK "\n"))) {
        const char *start = at;
        buf_resize(&scratch, 0);
        if (*at == '#' || *at == ';') {
            at += strcspn(at, "\n");
        } else if (*at == '[') {
            setting.header = (size_t)(at - text);
            at = parse_header(arena, at + 1, &scratch, &setting);
        } else if ((at = parse_setting(arena, at, &scratch, &setting)) && *setting.section) {
            set_span(&setting, text, start, at);
            vec_push(out, setting);
        }
    }
    arena->failed |= scratch.failed || out->failed;
    return at != NULL;
}

static void write_quoted(Buf *out, const char *text)
{
    buf_putc(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            buf_putc(out, '\\');
        buf_add(out, *text == '\n' ? "n" : text, 1);
    }
    buf_putc(out, '"');
}

void setting_write_header(Buf *out, const Setting *setting)
{
    buf_printf(out, "[%s", setting->section);
    if (setting->subsection) {
        buf_putc(out, ' ');
        write_quoted(out, setting->subsection);
    }
    buf_puts(out, "]\n");
}

static bool needs_quotes(const char *value)
{
    return *value == ' ' || ends_with(value, " ") || strpbrk(value, "\"\\#;\n\t\r\v\f");
}

void setting_write_line(Buf *out, const Setting *setting)
{
    buf_printf(out, "\t%s%s", setting->name, setting->value ? " = " : "");
    if (setting->value && needs_quotes(setting->value))
        write_quoted(out, setting->value);
    else
        buf_puts(out, setting->value ?: "");
    buf_putc(out, '\n');
}

void setting_write(Buf *out, const Setting *setting)
{
    setting_write_header(out, setting);
    setting_write_line(out, setting);
}

bool setting_is(const Setting *setting, const char *key)
{
    size_t length = strlen(setting->section);
    return !setting->subsection && strncmp(key, setting->section, length) == 0 &&
           key[length] == '.' && same(key + length + 1, setting->name);
}

/* Finds "user:password@" in a URL, or "token@" in one for HTTP. Returns its length. */
static size_t find_login(const char *text, const char **start)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        bool http = (at - text >= 4 && starts_with(at - 4, "http")) ||
                    (at - text >= 5 && starts_with(at - 5, "https"));
        at += 3;
        const char *end = memrchr(at, '@', strcspn(at, "/ \t\n"));
        if (end && (http || memchr(at, ':', (size_t)(end - at)))) {
            *start = at;
            return (size_t)(end - at) + 1;
        }
    }
    return 0;
}

static bool holds_secret(const char *text)
{
    const char *login;
    return text && (find_login(text, &login) || value_is_secret(text));
}

static bool is_secret(const Setting *setting)
{
    /* There can be thousands of these, and only their remote can be a URL. */
    if (same(setting->section, "branch") &&
        (same(setting->name, "merge") || (setting->value && !strchr(setting->value, ':'))))
        return false;
    return same(setting->name, "extraheader") || same(setting->name, "smtppass") ||
           name_is_secret(setting->name) || holds_secret(setting->subsection) ||
           holds_secret(setting->value);
}

bool settings_scrub(Arena *arena, const char *text, const Settings *settings, Buf *out)
{
    const char *login;
    bool found = find_login(text, &login); /* also in a comment */
    for (size_t i = 0; !found && i < settings->count; i++)
        found = is_secret(&settings->items[i]);

    for (size_t i = 0; found && i < settings->count; i++) {
        Setting setting = settings->items[i];
        size_t length = setting.value ? find_login(setting.value, &login) : 0;
        if (length)
            setting.value = arena_printf(arena, "%.*s%s", (int)(login - setting.value),
                                         setting.value, login + length);
        if (!is_secret(&setting))
            setting_write(out, &setting);
    }
    return found;
}

/* On a mismatch, the latest "**" takes one more component; earlier ones never need to. */
bool pattern_matches(const char *pattern, const char *text, bool any_case)
{
    AUTO_ARENA Arena arena = {0};
    const char *retry_pattern = NULL;
    const char *retry_text = NULL;
    while (text) {
        const char *wanted = next_word(&arena, &pattern, '/');
        if (wanted && same(wanted, "**")) {
            if (!pattern)
                return true;
            retry_pattern = pattern;
            retry_text = text;
            continue;
        }
        const char *name = next_word(&arena, &text, '/');
        if (wanted && fnmatch(wanted, name, any_case ? FNM_CASEFOLD : 0) == 0)
            continue;
        next_word(&arena, &retry_text, '/');
        if (!retry_text)
            return false;
        pattern = retry_pattern;
        text = retry_text;
    }
    return !pattern;
}
