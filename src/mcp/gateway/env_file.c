#include "mcp/gateway/env_file.h"

#include "base/text.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

/* These move `*at` past what they read, and return what is wrong or NULL. */

static const char *read_quoted(const char **at, Buf *out)
{
    char quote = **at;
    const char *next = *at + 1;
    for (; *next && *next != quote; next++) {
        if (quote == '"' && next[0] == '\\' && next[1] && strchr("nr\"\\", next[1])) {
            next++;
            buf_putc(out, (char)(*next == 'n' ? '\n' : *next == 'r' ? '\r' : *next));
        } else if (!starts_with(next, "\r\n")) {
            buf_putc(out, *next);
        }
    }
    if (!*next)
        return "the quote is never closed";
    *at = next + 1 + strspn(next + 1, BLANKS);
    return strchr("#" LINE_ENDS, **at) ? NULL : "there is more after the closing quote";
}

/* A "#" within a word is part of it, as in a shell: passwords and URLs have them. */
static void read_bare(const char **at, Buf *out)
{
    const char *end = *at;
    while (!strchr(LINE_ENDS, *end) && !(*end == '#' && strchr(BLANKS, end[-1])))
        end++;
    while (end > *at && strchr(BLANKS, end[-1]))
        end--;
    buf_add(out, *at, (size_t)(end - *at));
    *at = end;
}

static const char *read_assignment(const char **at, Buf *out)
{
    if (starts_with(*at, "export ") || starts_with(*at, "export\t"))
        *at += strlen("export") + strspn(*at + strlen("export"), BLANKS);
    size_t length = strspn(*at, NAME_CHARACTERS);
    buf_add(out, *at, length);
    *at += length + strspn(*at + length, BLANKS);
    if (length == 0 || **at != '=')
        return "this is not NAME=VALUE";
    buf_putc(out, '=');
    *at += 1 + strspn(*at + 1, BLANKS);
    if (**at && strchr("\"'`", **at))
        return read_quoted(at, out);
    if (starts_with(*at, "\u201c") || starts_with(*at, "\u2018"))
        return "a value needs plain quotes, not typographic ones";
    read_bare(at, out);
    return NULL;
}

static size_t line_of(const char *text, const char *place)
{
    size_t line = 1;
    for (const char *at = text; at < place; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return line;
}

int env_file_parse(const char *data, size_t size, Arena *arena, Strings *out, Error *err)
{
    AUTO_BUF Buf decoded = {0};
    if (!text_add_decoded(&decoded, data, size) || strlen(buf_text(&decoded)) != decoded.size)
        return fail(err, "mcp_config", "it is not text; save it as UTF-8");
    const char *text = buf_text(&decoded);
    for (const char *at = text; *(at += strspn(at, BLANKS LINE_ENDS));
         at += strcspn(at, LINE_ENDS)) {
        if (*at == '#')
            continue;
        AUTO_BUF Buf entry = {0};
        const char *problem = read_assignment(&at, &entry);
        if (problem)
            return fail(err, "mcp_config", "line %zu: %s", line_of(text, at), problem);
        arena->failed |= entry.failed;
        vec_push(out, arena_copy(arena, buf_text(&entry)));
    }
    return decoded.failed || arena->failed || out->failed ? fail_memory(err) : 0;
}
