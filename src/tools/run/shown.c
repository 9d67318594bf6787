#include "tools/run/shown.h"

#include "base/text.h"
#include "tools/files/image.h"
#include "wire/value.h"

/* `cost` adds up what the values of one reply take. */
static json_t *parse(const json_t *raw, uint64_t *cost)
{
    const size_t flags = JSON_ALLOW_NUL;
    Buf text = json_view(raw);
    *cost += json_cost(text.data, text.size);
    if (*cost > JSON_MAX_COST / 2)
        return NULL;
    /* Python's whole numbers have any size. */
    return json_loadb(text.data, text.size, flags, NULL)
               ?: json_loadb(text.data, text.size, flags | JSON_DECODE_INT_AS_REAL, NULL);
}

static json_t *parse_result(const json_t *raw, uint64_t *cost)
{
    AUTO_JSON json_t *sent = parse(raw, cost);
    json_t *data = json_object_get(sent, "data");
    json_t *metadata = json_object_get(sent, "metadata");
    if (!json_is_object(data))
        return NULL;
    return json_pack("{sb sO so}", "main", json_get_flag(sent, "main"), "data", data, "metadata",
                     json_is_object(metadata) ? json_incref(metadata) : json_object());
}

static json_t *parse_exception(const json_t *raw, uint64_t *cost)
{
    static const char *const keys[] = {"name", "value", "traceback"};
    AUTO_JSON json_t *sent = parse(raw, cost);
    AUTO_JSON json_t *exception = json_object();
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!json_is_string(json_object_get(sent, keys[i])) ||
            json_object_set(exception, keys[i], json_object_get(sent, keys[i])) < 0)
            return NULL;
    return TAKE(exception);
}

json_t *shown_parse(void *context UNUSED, const json_t *request, Error *err)
{
    const char *key = json_text_at(request, 0) ?: "";
    uint64_t cost = 0;
    json_t *value =
        (same(key, "result") ? parse_result : parse_exception)(json_array_get(request, 1), &cost);
    if (!value)
        fail(err, "protocol", "the %s is malformed", key);
    return value ? json_pack("{so}", key, value) : NULL;
}

static void add_note(json_t *reply, const char *message, const char *fix)
{
    AUTO_BUF Buf note = {0};
    buf_printf(&note, "%s%s%s", message, *fix ? "; " : "", fix);
    AUTO_JSON json_t *text = json_text(buf_text(&note));
    json_t *warnings = json_object_get(json_object_get(reply, "structuredContent"), "warnings");
    if (json_array_has(warnings, text))
        return;
    json_array_append(warnings, text);
    json_array_append_new(json_object_get(reply, "content"),
                          json_pack("{ss sO}", "type", "text", "text", text));
}

static void attach_image(json_t *reply, const json_t *data)
{
    static const char *const forms[] = {"image/png", "image/jpeg", "image/gif", "image/webp"};
    const char *encoded = NULL;
    for (size_t i = 0; i < COUNT(forms) && !encoded; i++)
        encoded = json_get_text(data, forms[i]);
    AUTO_BUF Buf content = {0};
    Error problem;
    if (encoded && base64_add_decoded(&content, encoded) &&
        image_attach(reply, NULL, &content, &problem) < 0)
        add_note(reply, problem.message, problem.fix);
}

/* Some clients of MCP put the structured result before a model, and hang up on a large one. */
static void abridge(json_t *forms, size_t *room)
{
    const char *form;
    json_t *value;
    void *next;
    json_object_foreach_safe (forms, next, form, value) {
        size_t size = json_dumpb(value, NULL, 0, JSON_ENCODE_ANY | JSON_COMPACT);
        if (starts_with(form, "image/") || size > *room)
            json_object_set_new(forms, form, json_null());
        else
            *room -= size;
    }
}

void shown_attach(json_t *reply, const json_t *request)
{
    json_t *fields = json_object_get(reply, "structuredContent");
    const json_t *sent = json_object_get(request, "results");
    bool is_cell = json_get_flag(request, "is_cell");
    if (!sent && !is_cell)
        return;
    uint64_t cost = 0;
    json_t *exception = parse_exception(json_object_get(request, "exception"), &cost);
    if (is_cell)
        json_object_set(fields, "exception", exception ?: json_null());
    json_decref(exception);

    json_t *results = json_array();
    size_t room = (size_t)json_get_integer(request, "room");
    for (size_t i = 0; i < json_array_size(sent); i++) {
        json_t *result = parse_result(json_array_get(sent, i), &cost);
        if (!result)
            add_note(reply, "a result is left out: its JSON is malformed or too large", "");
        attach_image(reply, json_object_get(result, "data"));
        if (json_get_flag(request, "is_brief"))
            abridge(json_object_get(result, "data"), &room);
        json_array_append_new(results, result);
    }
    json_object_set_new(fields, "results", results);
}
