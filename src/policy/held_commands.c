/* Finding the commands in an agent client's or editor's settings. */
#include <ctype.h>

#include "base/buf.h"
#include "policy/held.h"

#define SHELL_SEPARATORS " \t\r\n;&|()<>`="

static bool is_command_key(const char *key)
{
    static const char *const keys[] = {"args", "cwd", "notify", "awsAuthRefresh",
                                       "awsCredentialExport"};
    return is_one_of(key, keys, COUNT(keys)) || same(key, "command") || ends_with(key, "Command") ||
           ends_with(key, "Helper");
}

/* Returns what follows the string. */
static const char *read_string(const char *at, Buf *out)
{
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        char byte = *at;
        if (byte == '\\' && quote == '"' && at[1]) {
            byte = *++at;
            byte = (char)(strchr("nrt", byte) ? ' ' : byte);
        }
        buf_putc(out, byte);
    }
    return at + (*at != '\0');
}

/* "$CLAUDE_PROJECT_DIR/x", "${workspaceFolder}/x" and "$(git rev-parse ...)/x" all mean "./x". */
static void add_word(Arena *arena, const char *word, bool follows_substitution, Strings *words)
{
    const char *slash = strchr(word, '/');
    if (slash && (*word == '$' || (word == slash && follows_substitution)))
        vec_push(words, arena_printf(arena, ".%s", slash));
    else if (*word && *word != '$')
        vec_push(words, arena_copy(arena, word));
}

/* Splits as a shell would, but also within a substitution in double quotes. */
static void add_words(Arena *arena, const char *text, Strings *words)
{
    AUTO_BUF Buf word = {0};
    bool follows_substitution = false;
    int quote = 0;
    for (const char *at = text;; at++) {
        if ((*at == '"' || *at == '\'') && (!quote || quote == *at)) {
            quote = quote ? 0 : (unsigned char)*at;
        } else if (*at && !strchr(quote ? "()" : SHELL_SEPARATORS, *at)) {
            buf_putc(&word, *at);
        } else {
            add_word(arena, buf_text(&word), follows_substitution, words);
            buf_resize(&word, 0);
            follows_substitution = *at == ')';
        }
        if (!*at)
            break;
    }
    arena->failed |= word.failed;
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
    bool in_arguments = false; /* where a string may be one word, or a line for `sh -c` */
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
        if (*at == ':' || *at == '=') {
            in_command = is_command_key(buf_text(&token));
            in_arguments = same(buf_text(&token), "args");
            if (same(buf_text(&token), "cwd"))
                vec_push(words, "cd");
        } else if (in_command && is_string) {
            if (in_arguments && strchr(buf_text(&token), ' '))
                add_word(arena, buf_text(&token), false, words);
            add_words(arena, buf_text(&token), words);
        }
    }
    arena->failed |= token.failed;
}
