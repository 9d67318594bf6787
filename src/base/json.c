#include "base/json.h"

#include "base/text.h"

json_t *json_text_sized(const char *data, size_t size)
{
    if (utf8_is_valid(data, size))
        return json_stringn_nocheck(data, size);
    AUTO_BUF Buf clean = {0};
    text_add_clean(&clean, data, size);
    return clean.failed ? NULL : json_stringn_nocheck(buf_text(&clean), clean.size);
}

json_t *json_text(const char *text)
{
    return text ? json_text_sized(text, strlen(text)) : json_null();
}

json_t *json_texts(const Strings *texts)
{
    json_t *array = json_array();
    vec_each (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_exact(const char *text)
{
    if (utf8_is_valid(text, strlen(text)))
        return json_string_nocheck(text);
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, text, strlen(text));
    return encoded.failed ? NULL : json_pack("{ss}", "base64", buf_text(&encoded));
}

bool json_is_exact(const json_t *value)
{
    return json_is_string(value) ||
           (json_object_size(value) == 1 && json_get_text(value, "base64"));
}

bool json_add_exact(Buf *out, const json_t *value)
{
    if (json_is_string(value))
        buf_add(out, json_string_value(value), json_string_length(value));
    else if (!json_is_exact(value) || !base64_add_decoded(out, json_get_text(value, "base64")))
        return false;
    return !out->failed && strlen(buf_text(out)) == out->size;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

json_int_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *json_text_at(const json_t *array, size_t index)
{
    return json_string_value(json_array_get(array, index));
}

json_t *json_ensure_object(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)) &&
        json_object_set_new(object, key, json_object()) < 0)
        return NULL;
    return json_object_get(object, key);
}

bool json_array_has(const json_t *array, const json_t *value)
{
    for (size_t index = 0; index < json_array_size(array); index++)
        if (json_equal(json_array_get(array, index), value))
            return true;
    return false;
}

bool json_is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

bool json_differ_at(const json_t *a, const json_t *b, const char *key)
{
    const json_t *first = json_object_get(a, key);
    const json_t *second = json_object_get(b, key);
    return first != second && !json_equal(first, second);
}

json_t *json_from_error(const Error *err)
{
    return json_pack("{ss so so}", "code", err->code, "message", json_text(err->message), "fix",
                     json_text(err->fix[0] ? err->fix : NULL));
}

json_t *json_from_error_with_errno(const Error *err)
{
    json_t *object = json_from_error(err);
    json_object_set_new(object, "errno", json_integer(err->errnum));
    return object;
}

int json_to_error(const json_t *object, Error *err)
{
    error_set(err, 0, json_get_text(object, "code") ?: "protocol", "%s",
              json_get_text(object, "message") ?: "an error without a message");
    err->errnum = (int)json_get_integer(object, "errno");
    return with_fix(err, "%s", json_get_text(object, "fix") ?: "");
}

/* Names the slips that people make in JSON, where jansson only says what it expected. */
static const char *describe_slip(const char *document, const json_error_t *problem)
{
    size_t at = MIN((size_t)MAX(problem->position, 1), strlen(document));
    if (document[strspn(document, " \t\r\n")] == '\0')
        return "there is no JSON here, only empty space";
    if (json_error_code(problem) == json_error_invalid_utf8)
        return "the text is neither UTF-8 nor UTF-16; save it as UTF-8";
    if (json_error_code(problem) == json_error_null_character)
        return "a string cannot hold a NUL (\\u0000)";
    if (at == 0 || json_error_code(problem) == json_error_duplicate_key ||
        json_error_code(problem) == json_error_premature_end_of_input)
        return NULL;
    const char *last = document + at - 1;
    if (*last == '#' || (*last == '/' && (last[1] == '/' || last[1] == '*')))
        return "JSON has no comments; remove this one";
    if (*last == '`')
        return "this is a Markdown fence; keep only the JSON inside it";
    if (*last == '\'' || (at >= 3 && starts_with(last - 2, "\xe2\x80")))
        return "JSON strings need plain double quotes";
    if (at >= 2 && starts_with(last - 1, "\xc2\xa0"))
        return "this is a no-break space; use a plain one";
    if (*last != '}' && *last != ']')
        return NULL;
    while (last > document && strchr(" \t\r\n", last[-1]))
        last--;
    return last > document && last[-1] == ',' ? "JSON allows no comma before a closing bracket"
                                              : NULL;
}

int json_explain(const char *document, json_error_t *problem, const char *name, const char *code,
                 Error *err)
{
    /* jansson quotes the text around a fault, which may be part of a credential. */
    char *quote = strstr(problem->text, " near '");
    if (quote && json_error_code(problem) != json_error_duplicate_key)
        *quote = '\0';
    return fail(err, code, "%s:%d:%d: %s", name, MAX(problem->line, 1), MAX(problem->column, 1),
                describe_slip(document, problem) ?: problem->text);
}

json_t *json_parse(const char *data, size_t size, const char *name, const char *code, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (!text_add_decoded(&text, data, size)) {
        fail(err, code, "%s: the text is damaged UTF-16; save it as UTF-8", name);
        return NULL;
    }
    json_error_t problem;
    json_t *value =
        json_loadb(buf_text(&text), text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (!value)
        json_explain(buf_text(&text), &problem, name, code, err);
    return value;
}

uint64_t json_cost(const char *data, size_t size)
{
    /* jansson's structures with malloc's overhead, on a 64-bit machine. */
    static const uint8_t costs[256] = {
        ['{'] = 224, ['['] = 176, ['"'] = 48, [':'] = 48, [','] = 48};
    uint64_t cost = 0;
    for (size_t at = 0; at < size; at++) {
        cost += costs[(unsigned char)data[at]];
        if (data[at] == '"')
            for (at++; at < size && data[at] != '"'; at++)
                at += data[at] == '\\';
    }
    return cost;
}

int json_check_cost(const char *data, size_t size, Error *err)
{
    if (json_cost(data, size) <= JSON_MAX_COST)
        return 0;
    fail(err, "too_large", "the JSON has too many values: they would take more than %d MiB",
         (int)(JSON_MAX_COST / MIB));
    return with_fix(err, "send less at once, or send the data as a string or a file");
}

/* Steps over one value, and over the space and punctuation after it. */
static const char *skip_value(const char *at, json_t **value)
{
    json_error_t end;
    *value = json_loads(at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    return *value ? at + end.position + strspn(at + end.position, " \t\r\n:,") : NULL;
}

void json_locate_key(const char *document, const char *key, int *line, int *column)
{
    const char *at = document + strspn(document, " \t\r\n{");
    while (at && *at == '"') {
        AUTO_JSON json_t *name = NULL;
        AUTO_JSON json_t *value = NULL;
        const char *next = skip_value(at, &name);
        if (!next || same(json_string_value(name), key))
            break;
        at = skip_value(next, &value);
    }
    *line = *column = 1;
    for (const char *byte = document; at && byte < at; byte++) {
        *line += *byte == '\n';
        *column = *byte == '\n' ? 1 : *column + ((*byte & 0xc0) != 0x80);
    }
}

static int add_dumped(const char *data, size_t size, void *context)
{
    Buf *out = context;
    size_t start = 0;
    for (size_t at = 0; at < size; at++) {
        bool c1 = data[at] == '\xc2' && at + 1 < size && (unsigned char)data[at + 1] < 0xa0;
        if (!c1 && data[at] != 0x7f)
            continue;
        buf_add(out, data + start, at - start);
        at += c1;
        buf_printf(out, "\\u%04x", (unsigned char)data[at]);
        start = at + 1;
    }
    buf_add(out, data + start, size - start);
    return 0;
}

/* 15 digits keep 4.1 from becoming 4.0999999999999996, but would change some numbers. */
static bool needs_17_digits(json_t *value) // NOLINT(misc-no-recursion): jansson limits the depth
{
    if (json_is_real(value)) {
        char text[32];
        snprintf(text, sizeof text, "%.15g", json_real_value(value));
        return strtod(text, NULL) != json_real_value(value);
    }
    for (size_t index = 0; index < json_array_size(value); index++)
        if (needs_17_digits(json_array_get(value, index)))
            return true;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (needs_17_digits(json_object_iter_value(at)))
            return true;
    return false;
}

void json_add(Buf *out, const json_t *value, bool indented)
{
    int digits = needs_17_digits((json_t *)value) ? 17 : 15;
    size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits) | (indented ? JSON_INDENT(2) : 0);
    if (json_dump_callback(value, add_dumped, out, flags) < 0)
        out->failed = true;
}
