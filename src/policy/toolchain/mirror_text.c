#include "policy/toolchain/mirror_text.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/redact.h"
#include "policy/inspect.h"

/* What ends a URL in any of the formats, and in GOPROXY's list. */
#define URL_END " \t\r\n\"',|<"

enum {
    TOKEN_LENGTH = 16
};

void mirror_text_free(MirrorText *out)
{
    buf_free(&out->text);
    vec_free(&out->urls);
}

/* Hosted registries also take a token as a part of the path. Names have hyphens, or are shorter. */
static bool may_hold_token(const char *path)
{
    if (strchr(path, '?'))
        return true;
    while (*path) {
        size_t length = strcspn(path, "/-_.");
        bool is_word = true;
        for (size_t i = 0; i < length; i++)
            is_word &= islower((unsigned char)path[i]) != 0;
        if (length >= TOKEN_LENGTH && !is_word)
            return true;
        path += MAX(length, 1);
    }
    return false;
}

void mirror_add_value(MirrorText *out, const char *value)
{
    size_t first = out->text.size;
    for (const char *mark; (mark = strstr(value, "://"));) {
        const char *scheme = mark;
        while (scheme > value && isalpha((unsigned char)scheme[-1]))
            scheme--;
        const char *host = mark + 3;
        size_t length = strcspn(host, URL_END);
        const char *end = host + length;
        const char *login_end = memrchr(host, '@', MIN(length, strcspn(host, "/")));
        host = login_end ? login_end + 1 : host;
        const char *rest = arena_slice(out->arena, host, (size_t)(end - host));
        buf_add(&out->text, value, (size_t)(mark + 3 - value));
        buf_puts(&out->text, rest);
        vec_push(&out->urls,
                 arena_printf(out->arena, "%.*s://%s", (int)(mark - scheme), scheme, rest));
        out->is_unsafe |= may_hold_token(rest + strcspn(rest, "/?"));
        /* A password with a slash or a comma in it, which was not escaped. */
        out->is_unsafe |=
            host[strcspn(host, "@\n")] == '@' && !memmem(host, strcspn(host, "@"), "://", 3);
        value = end;
    }
    buf_puts(&out->text, value);
    out->is_unsafe |= !out->text.failed && value_is_secret(buf_text(&out->text) + first);
}

static bool fits(Arena *arena, const char *patterns, const char *name)
{
    for (const char *pattern; (pattern = next_word(arena, &patterns, ' '));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

/* Without its comment, in which people keep old tokens, and without white space at its end. */
static const char *take_line(Arena *arena, const char **text)
{
    const char *line = next_word(arena, text, '\n');
    size_t length = 0;
    for (; line[length]; length++)
        if (strchr("#;", line[length]) && (length == 0 || isblank((unsigned char)line[length - 1])))
            break;
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    return arena_slice(arena, line, length);
}

/* Cargo gives up if a source is replaced by one that is not defined. */
static void check_replacements(MirrorText *out)
{
    const char *text = buf_text(&out->text);
    for (const char *at = text; !out->is_unsafe && (at = strstr(at, "replace-with")); at++) {
        const char *name = at + strcspn(at, "\"'");
        name += *name != '\0';
        const char *header =
            arena_printf(out->arena, ".%.*s]\n", (int)strcspn(name, "\"'\n"), name);
        const char *found = strstr(text, header);
        const char *body = found ? found + strlen(header) : "";
        out->is_unsafe = !*body || *body == '[';
    }
}

/* A value goes on in indented lines in pip's files, and up to its bracket in TOML. */
static bool continues_value(const char *line, const char *start, size_t key_indent, bool in_list)
{
    size_t name = strspn(start, "abcdefghijklmnopqrstuvwxyz-_");
    bool is_key = start[name + strspn(start + name, " \t")] == '=';
    return in_list || ((size_t)(start - line) > key_indent && !is_key && *start != '[');
}

void mirror_add_settings(MirrorText *out, const char *text, const char *sections, const char *keys)
{
    bool section_fits = true;
    bool key_fits = false;
    bool in_list = false;
    size_t key_indent = SIZE_MAX;
    while (text) {
        const char *line = take_line(out->arena, &text);
        const char *start = line + strspn(line, " \t");
        if (!*start)
            continue;
        bool is_more = continues_value(line, start, key_indent, in_list);
        if (is_more) {
            in_list = in_list && !ends_with(start, "]");
        } else if (*start == '[') {
            const char *name = start + strspn(start, "[");
            key_fits = section_fits =
                fits(out->arena, sections, arena_slice(out->arena, name, strcspn(name, "]")));
            key_indent = SIZE_MAX;
        } else {
            const char *key = arena_slice(out->arena, start, strcspn(start, " \t="));
            const char *value = start + strlen(key) + strspn(start + strlen(key), " \t=");
            key_fits = section_fits && fits(out->arena, keys, key);
            key_indent = (size_t)(start - line);
            in_list = *value == '[' && !ends_with(value, "]");
        }
        if (key_fits) {
            buf_puts(&out->text, is_more ? "    " : "");
            mirror_add_value(out, start);
            buf_putc(&out->text, '\n');
        }
    }
    check_replacements(out);
}

/* The text up to the next `end`, which it moves past; NULL if there is none. */
static const char *take_between(Arena *arena, const char **text, const char *start, const char *end)
{
    const char *from = strstr(*text, start);
    const char *to = from ? strstr(from += strlen(start), end) : NULL;
    if (!to)
        return NULL;
    *text = to + strlen(end);
    return arena_slice(arena, from, (size_t)(to - from));
}

static void add_maven_mirror(MirrorText *out, const char *mirror)
{
    static const char *const fields[] = {"id", "mirrorOf", "url", "blocked"};
    buf_puts(&out->text, "<mirror>");
    for (size_t i = 0; i < COUNT(fields); i++) {
        const char *start = arena_printf(out->arena, "<%s>", fields[i]);
        const char *end = arena_printf(out->arena, "</%s>", fields[i]);
        const char *rest = mirror;
        const char *value = take_between(out->arena, &rest, start, end);
        if (!value)
            continue;
        buf_puts(&out->text, start);
        mirror_add_value(out, value);
        buf_puts(&out->text, end);
    }
    buf_puts(&out->text, "</mirror>\n");
}

void mirror_add_maven(MirrorText *out, const char *text)
{
    AUTO_BUF Buf bare = {0};
    for (const char *comment; (comment = strstr(text, "<!--"));) {
        buf_add(&bare, text, (size_t)(comment - text));
        const char *end = strstr(comment, "-->");
        text = end ? end + 3 : "";
    }
    buf_puts(&bare, text);
    out->is_unsafe |= bare.failed;

    buf_puts(&out->text, "<settings><mirrors>\n");
    const char *rest = buf_text(&bare);
    for (const char *mirror; (mirror = take_between(out->arena, &rest, "<mirror>", "</mirror>"));)
        add_maven_mirror(out, mirror);
    buf_puts(&out->text, "</mirrors></settings>\n");
}
