/*
 * Each format is read only as far as needed to tell where a name and its value are. All else is
 * copied, so comments, layout and mistakes stay as they are.
 */
#include "policy/secrets/mask.h"

#include "policy/secrets/value.h"

#define BLANK " \t"
#define LINE_END "\r\n"
#define KEY_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

static void mask_value(Buf *out, Span value, bool is_secret)
{
    if (is_secret)
        mask_credential(out, value);
    else
        mask_words(out, value);
}

typedef struct {
    Buf *out;
    SecretFormat format;
    const char *end;   /* of the file */
    bool after_secret; /* the latest setting was one, so an indented line continues it */
} Lines;

/* Finds the name in `name=`, `name:` or `export name=`. Returns where the value starts, or NULL. */
static const char *find_assignment(Span line, Span *name)
{
    const char *word_end = span_skip(line, KEY_BYTES);
    if (span_is((Span){line.start, word_end}, "export"))
        line.start = span_skip((Span){word_end, line.end}, BLANK);
    *name = (Span){line.start, span_skip(line, KEY_BYTES)};
    const char *sign = span_skip((Span){name->end, line.end}, BLANK);
    /* npm puts a registry in front: //example.com/:_authToken=... */
    if (line.start < line.end && strchr("/@", *line.start)) {
        name->end = sign = span_find(line, "=");
        name->start = memrchr(line.start, ':', (size_t)(sign - line.start)) ?: line.start;
    }
    bool is_url = line.end - sign >= 3 && starts_with(sign, "://");
    if (name->start == name->end || sign == line.end || !strchr("=:", *sign) || is_url)
        return NULL;
    return span_skip((Span){sign + 1, line.end}, BLANK);
}

static bool is_blank_or_comment(Span rest)
{
    const char *at = span_skip(rest, BLANK);
    return at == rest.end || strchr("#" LINE_END, *at);
}

/* A value without its quotes, which may span lines up to `limit`. Else the rest of the line. */
static Span find_value(Span line, const char *limit)
{
    const char *triple =
        starts_with(line.start, "\"\"\"") ? strstr(line.start + 3, "\"\"\"") : NULL;
    if (triple && triple < limit)
        return (Span){line.start + 3, triple};
    if (line.start < line.end && strchr("\"'`", *line.start)) {
        Span rest = {line.start + 1, limit};
        const char *close =
            *line.start == '\'' ? span_find(rest, "'") : span_find_quote(rest, *line.start);
        if (close < limit && is_blank_or_comment((Span){close + 1, limit}))
            return (Span){rest.start, close};
    }
    /* From the byte before, which tells `A= #comment` from `A=#value`. */
    const char *comment = memmem(line.start - 1, span_length(line) + 1, " #", 2);
    line.end = comment ? MAX(comment, line.start) : line.end;
    while (line.end > line.start && strchr(BLANK, line.end[-1]))
        line.end--;
    return line;
}

/* A private key that was pasted without quotes goes on to its last line. */
static const char *find_key_end(Span line, const char *end)
{
    if (!memmem(line.start, span_length(line), "PRIVATE KEY", strlen("PRIVATE KEY")) ||
        !memmem(line.start, span_length(line), "-----BEGIN", strlen("-----BEGIN")))
        return line.end;
    const char *last =
        memmem(line.start, (size_t)(end - line.start), "-----END", strlen("-----END"));
    return last ? span_find((Span){last, end}, LINE_END) : end;
}

static void mask_other_line(Lines *lines, Span line, bool is_comment, bool is_indented)
{
    /* A lone word in a .env is no setting. It is the rest of a value, or a token kept there. */
    bool is_stray = lines->format == SECRET_DOTENV && span_find(line, BLANK "=[") == line.end;
    mask_value(lines->out, line, !is_comment && (is_stray || (is_indented && lines->after_secret)));
}

/* Returns where it has stopped, which is a later line if a value spans several. */
static const char *mask_line(Lines *lines, Span line)
{
    const char *start = line.start;
    line.start = span_skip(line, BLANK);
    bool is_comment = line.start < line.end && strchr("#;", *line.start);
    line.start = span_skip(line, BLANK "#;");
    line.end = find_key_end(line, lines->end);
    Span name;
    const char *assigned = find_assignment(line, &name);
    if (!assigned) {
        span_add(lines->out, (Span){start, line.start});
        mask_other_line(lines, line, is_comment, line.start > start);
        return line.end;
    }
    Span value = find_value((Span){assigned, line.end}, is_comment ? line.end : lines->end);
    lines->after_secret = setting_is_secret(name);
    span_add(lines->out, (Span){start, value.start});
    mask_value(lines->out, value, lines->after_secret);
    Span rest = {value.end, span_find((Span){value.end, lines->end}, LINE_END)};
    mask_words(lines->out, rest);
    return rest.end;
}

static void mask_lines(Buf *out, Span text, SecretFormat format)
{
    Lines lines = {out, format, text.end};
    while (text.start < text.end) {
        const char *end = mask_line(&lines, (Span){text.start, span_find(text, LINE_END)});
        text.start = span_skip((Span){end, text.end}, LINE_END);
        span_add(out, (Span){end, text.start});
    }
}

/* Only keywords, and the names of machines and users, are known to be harmless. */
static void mask_netrc(Buf *out, Span text)
{
    Span previous = {text.start, text.start};
    while (text.start < text.end) {
        Span word = {span_skip(text, BLANK LINE_END), text.end};
        span_add(out, (Span){text.start, word.start});
        if (word.start < text.end && *word.start == '"')
            word.end = span_find_quote((Span){word.start + 1, text.end}, '"');
        else
            word.end = word.start;
        word.end = span_find((Span){word.end, text.end}, BLANK LINE_END);

        bool is_name = span_is(previous, "machine") || span_is(previous, "login");
        bool is_password = span_is(previous, "password") || span_is(previous, "account");
        bool is_keyword = span_is(word, "machine") || span_is(word, "login") ||
                          span_is(word, "password") || span_is(word, "account") ||
                          span_is(word, "default") || span_is(word, "macdef") || span_is(word, "#");
        mask_value(out, word, is_password || !(is_name || is_keyword));
        previous = is_name || is_password ? (Span){word.end, word.end} : word;
        text.start = word.end;
    }
}

static const char *find_comment_end(Span text)
{
    if (starts_with(text.start, "//"))
        return span_find(text, LINE_END);
    const char *end = starts_with(text.start, "/*") ? strstr(text.start, "*/") : text.start + 1;
    return end ?: text.end;
}

/* Editors allow comments and trailing commas in their JSON, which a parser would refuse. */
static void mask_json(Buf *out, Span text)
{
    bool is_secret = false; /* the next string */
    bool in_list = false;   /* and those after it */
    while (text.start < text.end) {
        Span gap = {text.start, span_find(text, "\"/")};
        span_add(out, gap);
        text.start = gap.end;
        if (text.start == text.end)
            break;
        if (*text.start == '/') {
            text.start = find_comment_end(text);
            mask_words(out, (Span){gap.end, text.start});
            continue;
        }
        Span string = {text.start + 1, span_find_quote((Span){text.start + 1, text.end}, '"')};
        text.start = MIN(string.end + 1, text.end);
        bool is_key = *span_skip(text, BLANK LINE_END) == ':';
        in_list = is_secret && (in_list || span_find(gap, "[") < gap.end);
        is_secret &= span_find(gap, "{}]") == gap.end;
        buf_putc(out, '"');
        if (is_key)
            span_add(out, string);
        else
            mask_value(out, string, is_secret);
        span_add(out, (Span){string.end, text.start});
        in_list &= is_secret && !is_key;
        is_secret = is_key ? setting_is_secret(string) : in_list || is_secret_option(string);
    }
}

/* Takes the text from a string's first quote on. Returns its content, and moves past its end. */
static Span take_toml_string(Span *text)
{
    const char triple[] = {*text->start, *text->start, *text->start, '\0'};
    size_t quotes = starts_with(text->start, triple) ? 3 : 1;
    Span string = {text->start + quotes, text->start + quotes};
    while (string.end < text->end && strncmp(string.end, triple, quotes) != 0 &&
           (quotes == 3 || *string.end != '\n'))
        string.end += *string.end == '\\' && *triple == '"' && string.end[1] ? 2 : 1;
    text->start = MIN(string.end + quotes, text->end);
    return string;
}

/* Only strings and comments are changed, so every value keeps its type. */
static void mask_toml(Buf *out, Span text)
{
    bool is_secret = false; /* the next string */
    bool in_list = false;   /* and those after it */
    while (text.start < text.end) {
        const char *start = text.start;
        bool is_string = strchr("\"'", *start);
        Span token = {start,
                      *start == '#' ? span_find(text, LINE_END) : span_skip(text, KEY_BYTES)};
        if (is_string)
            token = take_toml_string(&text);
        else
            text.start = MAX(token.end, start + 1);
        bool is_key = *start != '#' && span_length(token) > 0 && *span_skip(text, BLANK) == '=';
        span_add(out, (Span){start, token.start});
        if (*start == '#' || (is_string && !is_key))
            mask_value(out, token, is_string && is_secret);
        else
            span_add(out, token);
        span_add(out, (Span){token.end, text.start});

        in_list = is_secret && !is_key && (*start == '[' || (in_list && *start != ']'));
        if (is_key) /* Codex's env_key names the variable that has the key. */
            is_secret = setting_is_secret(token) && !span_is(token, "env_key");
        else if (!strchr(BLANK LINE_END "#=,", *start))
            is_secret = in_list || (is_string && is_secret_option(token));
    }
}

void mask_text(Buf *out, const char *text, SecretFormat format)
{
    Span all = {text, text + strlen(text)};
    if (format == SECRET_JSON)
        mask_json(out, all);
    else if (format == SECRET_TOML)
        mask_toml(out, all);
    else if (format == SECRET_NETRC)
        mask_netrc(out, all);
    else
        mask_lines(out, all, format);
}
