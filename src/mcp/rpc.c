#include "mcp/rpc.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/text.h"

#define PARSE_FLAGS (JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL)
#define LARGEST_EXACT_REAL 9007199254740992.0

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
    if (!json_is_object(json_object_get(object, "_meta")))
        json_object_set_new(object, "_meta", json_object());
    return json_object_get(object, "_meta");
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

/* JavaScript writes these whenever it has cut a string in the middle of a character. */
static void replace_lone_surrogates(char *text)
{
    static const char replacement[6] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    const size_t width = sizeof replacement;
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_surrogate(at, "89abAB") && is_surrogate(at + width, "cdefCDEF"))
            at += width;
        else if (is_surrogate(at, "89abcdefABCDEF"))
            memcpy(at, replacement, width);
    }
}

/* Undoes JSON_DECODE_INT_AS_REAL wherever that loses nothing. Returns a new reference. */
static json_t *restore_integers(json_t *value) // NOLINT(misc-no-recursion): jansson limits depth
{
    double number = json_real_value(value);
    if (json_is_real(value) && number >= -LARGEST_EXACT_REAL && number <= LARGEST_EXACT_REAL &&
        number == (double)(json_int_t)number)
        return json_integer((json_int_t)number);
    for (size_t index = 0; index < json_array_size(value); index++)
        json_array_set_new(value, index, restore_integers(json_array_get(value, index)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, restore_integers(json_object_iter_value(at)));
    return json_incref(value);
}

static json_t *parse_mended(const char *data, size_t size, json_error_t *problem)
{
    AUTO_BUF Buf text = {0};
    text_add_clean(&text, data, size);
    if (text.failed || text.size == 0)
        return NULL;
    replace_lone_surrogates(text.data);
    json_t *value = json_loadb(text.data, text.size, PARSE_FLAGS, problem);
    if (value || json_error_code(problem) != json_error_numeric_overflow)
        return value;
    AUTO_JSON json_t *reals =
        json_loadb(text.data, text.size, PARSE_FLAGS | JSON_DECODE_INT_AS_REAL, problem);
    return reals ? restore_integers(reals) : NULL;
}

json_t *rpc_parse(const char *data, size_t size, Error *err)
{
    if (json_check_cost(data, size, err) < 0)
        return NULL;
    json_error_t problem;
    json_t *value =
        json_loadb(data, size, PARSE_FLAGS, &problem) ?: parse_mended(data, size, &problem);
    if (!value)
        fail(err, "malformed", "the message is not valid JSON: %s, at byte %d", problem.text,
             problem.position);
    return value;
}
