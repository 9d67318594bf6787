#include "policy/network/request_rule.h"

#include <strings.h>

#define SPACES " \t\r\n"
#define METHOD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_*"

/* Paths */

static int hex_digit(char letter)
{
    static const char digits[] = "0123456789abcdef";
    const char *found = letter >= '0' ? strchr(digits, letter | 0x20) : NULL;
    return found ? (int)(found - digits) : -1;
}

static void add_decoded(Buf *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        int high = text[at] == '%' && at + 2 < size ? hex_digit(text[at + 1]) : -1;
        int low = high >= 0 ? hex_digit(text[at + 2]) : -1;
        buf_putc(out, (char)(low < 0 ? text[at] : high << 4 | low));
        at += low < 0 ? 0 : 2;
    }
}

/* 1 for ".", 2 for "..", also where a dot is written as %2e; else 0. */
static int count_dots(const char *segment, size_t size)
{
    int dots = 0;
    for (size_t at = 0; at < size; dots++) {
        if (segment[at] == '.')
            at++;
        else if (size - at >= 3 && strncasecmp(segment + at, "%2e", 3) == 0)
            at += 3;
        else
            return 0;
    }
    return dots <= 2 ? dots : 0;
}

/* RFC 3986, section 5.2.4. The text starts with a separator. Returns whether it had a "..". */
static bool add_resolved(Buf *out, const char *text, bool is_loose)
{
    bool climbs = false;
    while (*text++) {
        size_t whole = strcspn(text, is_loose ? "/\\" : "/");
        size_t size = is_loose ? strcspn(text, "/\\;") : whole;
        int dots = count_dots(text, size);
        const char *parent = dots == 2 ? strrchr(buf_text(out), '/') : NULL;
        if (parent)
            buf_resize(out, parent - out->data);
        bool is_dropped = dots > 0 || (is_loose && size == 0);
        if (!is_dropped || !text[whole])
            buf_putc(out, '/');
        if (!is_dropped)
            buf_add(out, text, size);
        climbs |= dots == 2;
        text += whole;
    }
    return climbs;
}

/* Whether a ";parameter" ends elsewhere for a server that decodes first than for one that does not.
 */
static bool parameter_hides_separator(const char *text)
{
    while ((text = strchr(text, ';'))) {
        AUTO_BUF Buf once = {0};
        AUTO_BUF Buf twice = {0};
        size_t size = strcspn(text, "/");
        add_decoded(&once, text, size);
        add_decoded(&twice, once.data, once.size);
        if (once.failed || twice.failed || strpbrk(buf_text(&twice), "/\\"))
            return true;
        text += size;
    }
    return false;
}

bool request_path_read(RequestPath *path, const char *text, size_t size)
{
    AUTO_BUF Buf raw = {0};
    AUTO_BUF Buf twice = {0};
    buf_add(&raw, text, size);
    if (*buf_text(&raw) != '/' || strlen(raw.data) != size)
        return false;
    add_resolved(&path->sent, raw.data, false);
    add_decoded(&path->strict, path->sent.data, path->sent.size);
    add_decoded(&twice, path->strict.data, path->strict.size);
    path->is_ambiguous = add_resolved(&path->loose, buf_text(&twice), true) ||
                         parameter_hides_separator(buf_text(&path->sent));
    return strlen(buf_text(&twice)) == twice.size && !path->sent.failed && !path->strict.failed &&
           !twice.failed && !path->loose.failed;
}

void request_path_free(RequestPath *path)
{
    buf_free(&path->sent);
    buf_free(&path->strict);
    buf_free(&path->loose);
}

/* Matching */

/* Not toupper: the application's locale may be Turkish. */
static char upper(char letter)
{
    return (char)(letter >= 'a' && letter <= 'z' ? letter & ~0x20 : letter);
}

static bool matches(const char *pattern, const char *text, bool ignores_case)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text || (ignores_case && upper(*pattern) == upper(*text))) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static bool covers_method(const RequestRule *rule, const char *method)
{
    return matches(rule->method, method, true) ||
           (same(method, "HEAD") && same(rule->method, "GET"));
}

bool request_rule_allows(const RequestRule *rule, const char *method, const RequestPath *path)
{
    if (path->is_ambiguous && !same(rule->path, "/*"))
        return false;
    return covers_method(rule, method) && matches(rule->path, path->strict.data, false) &&
           matches(rule->path, path->loose.data, false);
}

static bool denies_reading(const RequestRule *rule, const Buf *reading)
{
    AUTO_BUF Buf other = {0};
    bool has_slash = ends_with(reading->data, "/");
    buf_add(&other, reading->data, reading->size - has_slash);
    buf_puts(&other, has_slash ? "" : "/");
    return other.failed || matches(rule->path, reading->data, true) ||
           matches(rule->path, buf_text(&other), true);
}

bool request_rule_denies(const RequestRule *rule, const char *method, const RequestPath *path)
{
    bool is_covered = covers_method(rule, method) ||
                      (same(method, METHOD_WEBSOCKET) && covers_method(rule, "GET"));
    return is_covered && (path->is_ambiguous || denies_reading(rule, &path->strict) ||
                          denies_reading(rule, &path->loose));
}

/* Parsing */

bool request_rule_is_meant(const char *text)
{
    size_t length = strspn(text, METHOD_LETTERS);
    return length > 0 && text[length] == ' ' && text[length + strspn(text + length, SPACES)];
}

static int read_method(Arena *arena, const char *text, size_t length, RequestRule *rule, Error *err)
{
    char method[METHOD_MAX_LENGTH + 1] = "";
    for (size_t at = 0; at < MIN(length, METHOD_MAX_LENGTH); at++)
        method[at] = upper(text[at]);
    rule->method = arena_copy(arena, method);
    if (strspn(method, METHOD_LETTERS) == length)
        return 0;
    fail(err, "policy", "the first word is not one method");
    return with_fix(err, "write one such as GET, or *; give the option once for each");
}

static int read_path(Arena *arena, const char *text, RequestRule *rule, Error *err)
{
    AUTO_REQUEST_PATH RequestPath path = {0};
    if (strpbrk(text, "?#")) {
        fail(err, "policy", "a rule matches the path alone, and never the query");
        return with_fix(err, "leave out the ? or # and what follows");
    }
    if (!request_path_read(&path, text, strlen(text)) || !same(buf_text(&path.sent), text))
        return fail(err, "policy", "no request's path has a \".\", a \"..\" or a NUL in it");
    rule->path = arena_copy(arena, buf_text(&path.strict));
    return 0;
}

static int read_place(Arena *arena, const char *text, bool denies, RequestRule *rule, Error *err)
{
    const char *mark = strstr(text, "://");
    const char *host = mark && mark < strchr(text, '/') ? mark + strlen("://") : text;
    const char *path = host + strcspn(host, "/?#");
    if (rule_parse(arena, arena_slice(arena, text, path - text), denies, &rule->host, err) < 0)
        return -1;
    path = *path ? path : "/*";
    if (rule_take_localhost(&rule->host, denies, err) < 0 || read_path(arena, path, rule, err) < 0)
        return -1;
    rule->text = arena_printf(arena, "%s %s%s", rule->method, rule_text(&rule->host).text, path);
    return 0;
}

int request_rule_parse(Arena *arena, const char *text, bool denies, RequestRule *out, Error *err)
{
    if (strlen(text) > REQUEST_RULE_MAX_LENGTH)
        return fail(err, "policy", "a rule may have at most %d bytes", REQUEST_RULE_MAX_LENGTH);
    const char *method = text + strspn(text, SPACES);
    size_t method_length = strcspn(method, SPACES);
    const char *place = method + method_length + strspn(method + method_length, SPACES);
    size_t length = strcspn(place, SPACES);
    if (length == 0 || place[length + strspn(place + length, SPACES)]) {
        fail(err, "policy", "a rule is two words: a method, and a host with a path");
        return with_fix(err, "write it in quotes, like 'GET example.com/docs/*' or 'GET *'");
    }
    RequestRule rule = {0};
    if (read_method(arena, method, method_length, &rule, err) < 0 ||
        read_place(arena, arena_slice(arena, place, length), denies, &rule, err) < 0)
        return -1;
    *out = rule;
    return arena->failed ? fail_memory(err) : 0;
}
