/* Finding the commands in an agent client's or editor's settings. */
#include <ctype.h>

#include "base/buf.h"
#include "policy/held.h"

#define SHELL_SEPARATORS " \t\r\n;&|()<>`="

static bool is_command_key(const char *key)
{
    static const char *const keys[] = {"args", "notify", "awsAuthRefresh", "awsCredentialExport"};
    return is_one_of(key, keys, COUNT(keys)) || same(key, "command") || ends_with(key, "Command") ||
           ends_with(key, "Helper");
}

/* Quotes are dropped, as a shell would drop them. Returns what follows the string. */
static const char *read_string(const char *at, Buf *out)
{
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        char byte = *at;
        if (byte == '\\' && quote == '"' && at[1]) {
            byte = *++at;
            byte = (char)(strchr("nrt", byte) ? ' ' : byte);
        }
        if (byte != '"' && byte != '\'')
            buf_putc(out, byte);
    }
    return at + (*at != '\0');
}

/* "$CLAUDE_PROJECT_DIR/x", "${workspaceFolder}/x" and "$(git rev-parse ...)/x" all mean "./x". */
static void add_word(Arena *arena, const char *text, const char *word, size_t length,
                     Strings *words)
{
    const char *slash = memchr(word, '/', length);
    if (slash && (*word == '$' || (word == slash && word > text && word[-1] == ')')))
        vec_push(words, arena_printf(arena, ".%.*s", (int)(word + length - slash), slash));
    else if (*word != '-' && *word != '$')
        vec_push(words, arena_slice(arena, word, length));
}

static void add_words(Arena *arena, const char *text, Strings *words)
{
    for (const char *at = text; *(at += strspn(at, SHELL_SEPARATORS));) {
        size_t length = strcspn(at, SHELL_SEPARATORS);
        add_word(arena, text, at, length, words);
        at += length;
    }
}

static const char *skip_comment(const char *at)
{
    if (*at == '#' || starts_with(at, "//"))
        return at + strcspn(at, "\n");
    if (!starts_with(at, "/*"))
        return at;
    const char *end = strstr(at + 2, "*/");
    return end ? end + 2 : at + strlen(at);
}

void held_find_commands(Arena *arena, const char *settings, Strings *words)
{
    AUTO_BUF Buf token = {0};
    bool in_command = false;
    for (const char *at = settings; *(at = skip_comment(at));) {
        bool is_string = *at == '"' || *at == '\'';
        buf_resize(&token, 0);
        if (is_string)
            at = read_string(at, &token);
        else
            for (; isalnum((unsigned char)*at) || *at == '_'; at++)
                buf_putc(&token, *at);
        if (!is_string && token.size == 0) {
            at += at == skip_comment(at);
            continue;
        }
        at += strspn(at, " \t\r\n");
        if (*at == ':' || *at == '=')
            in_command = is_command_key(buf_text(&token));
        else if (in_command && is_string)
            add_words(arena, buf_text(&token), words);
    }
    arena->failed |= token.failed;
}
