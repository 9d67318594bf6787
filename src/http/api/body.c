#include "http/api/body.h"

json_t *body_parse(const char *text, size_t size, Error *err)
{
    if (json_check_cost(text, size, err) < 0)
        return NULL;
    json_error_t problem;
    AUTO_JSON json_t *body =
        json_loadb(size ? text : "{}", size ?: 2,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (json_is_object(body))
        return TAKE(body);
    if (body)
        fail(err, "request", "the body must be a JSON object");
    else
        fail(err, "request", "the body is not JSON: line %d, column %d: %s", problem.line,
             problem.column, problem.text);
    return NULL;
}

json_t *body_object(HttpCall *call, Error *err)
{
    size_t size;
    const char *text = call_body(call, &size);
    return body_parse(text, size, err);
}

json_t *body_with_keys(HttpCall *call, const char *const *keys, Error *err)
{
    AUTO_JSON json_t *body = body_object(call, err);
    const char *key;
    const json_t *value;
    json_object_foreach (body, key, value) {
        const char *const *known = keys;
        while (*known && !same(*known, key))
            known++;
        if (!*known) {
            fail(err, "request", "unknown key \"%.60s\"", key);
            return NULL;
        }
    }
    return TAKE(body);
}

const char *body_text(const json_t *value, const char *what, Error *err)
{
    const char *text = json_string_value(value);
    if (json_is_text(value))
        return text;
    fail(err, "request", "%.60s must be a string%s", what, text ? " without a NUL" : "");
    return NULL;
}

int body_texts(const json_t *value, const char *what, Strings *out, Error *err)
{
    if (json_array_size(value) == 0)
        return fail(err, "request", "%s must be an array of at least one string", what);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *text = body_text(json_array_get(value, i), "each item", err);
        if (!text)
            return with_context(err, "%s", what);
        vec_push(out, text);
    }
    return out->failed ? fail_memory(err) : 0;
}

int body_flag(const json_t *value, const char *what, bool *out, Error *err)
{
    if (!json_is_boolean(value))
        return fail(err, "request", "%s must be true or false", what);
    *out = json_is_true(value);
    return 0;
}

int blame_request(Error *err)
{
    if (!same(err->code, "no_memory"))
        error_set_code(err, "request");
    return -1;
}
