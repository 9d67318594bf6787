#include "mcp/rpc.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/text.h"

#define PARSE_FLAGS (JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL)

json_t *rpc_request(json_int_t id, const char *method, json_t *params)
{
    return json_pack("{ss sI ss so*}", "jsonrpc", "2.0", "id", id, "method", method, "params",
                     params);
}

json_t *rpc_notification(const char *method, json_t *params)
{
    return json_pack("{ss ss so*}", "jsonrpc", "2.0", "method", method, "params", params);
}

json_t *rpc_result(const json_t *id, json_t *result)
{
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result);
}

json_t *rpc_error(const json_t *id, int code, const char *format, ...)
{
    AUTO_BUF Buf message = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", rpc_is_id(id) ? id : NULL,
                     "error", "code", code, "message", json_text(buf_text(&message)));
}

bool rpc_is_id(const json_t *value)
{
    return json_is_string(value) || json_is_integer(value);
}

bool rpc_text_is(const json_t *value, const char *text)
{
    return json_is_text(value) && same(json_string_value(value), text);
}

json_t *rpc_meta(json_t *object)
{
    return json_ensure_object(object, "_meta");
}

json_t *rpc_identity(void)
{
    return json_pack("{ss ss}", "name", "hutch", "version", HUTCH_VERSION);
}

/* Whether \uDxyz starts here, with one of these digits as x. */
static bool is_surrogate(const char *at, const char *digits)
{
    return at[0] == '\\' && at[1] == 'u' && (at[2] == 'd' || at[2] == 'D') && at[3] &&
           strchr(digits, at[3]) && isxdigit((unsigned char)at[4]) &&
           isxdigit((unsigned char)at[5]);
}

/*
 * Steps over the string that starts here. JavaScript writes half of a surrogate pair whenever it
 * has cut a string in the middle of a character; that becomes U+FFFD.
 */
static char *mend_string(char *at)
{
    static const char replacement[6] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    const size_t width = sizeof replacement;
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1]; at += 2) {
        if (is_surrogate(at, "89abAB") && is_surrogate(at + width, "cdefCDEF"))
            at += width;
        else if (is_surrogate(at, "89abcdefABCDEF"))
            memcpy(at, replacement, width);
    }
    return at + (*at != '\0');
}

/* Steps over the number that starts here, and says whether it is an integer past 64 bits. */
static bool skip_number(char **at)
{
    char *start = *at;
    errno = 0;
    best_effort(strtoll(start, at, 10));
    bool overflows = errno == ERANGE;
    size_t rest = strspn(*at, "0123456789+-.eE");
    *at += rest;
    return overflows && rest == 0;
}

/* Rewrites what other languages write and jansson refuses. `text` is valid UTF-8 already. */
static void mend(Buf *out, const Buf *text)
{
    char *copied = text->data;
    for (char *at = copied; *(at += strcspn(at, "\"-0123456789"));) {
        if (*at == '"') {
            at = mend_string(at);
        } else if (skip_number(&at)) {
            buf_add(out, copied, (size_t)(at - copied));
            buf_puts(out, ".0");
            copied = at;
        }
    }
    buf_add(out, copied, text->size - (size_t)(copied - text->data));
}

json_t *rpc_parse(const char *data, size_t size, Error *err)
{
    if (json_check_cost(data, size, err) < 0)
        return NULL;
    AUTO_BUF Buf clean = {0};
    AUTO_BUF Buf text = {0};
    text_add_clean(&clean, data, size);
    if (clean.size > 0)
        mend(&text, &clean);
    if (clean.failed || text.failed) {
        fail_memory(err);
        return NULL;
    }
    buf_free(&clean);
    json_error_t problem;
    json_t *value = json_loadb(buf_text(&text), text.size, PARSE_FLAGS, &problem);
    if (!value)
        fail(err, "malformed", "the message is not valid JSON: %s, at byte %d", problem.text,
             problem.position);
    return value;
}
