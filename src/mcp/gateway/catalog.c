#include "mcp/gateway/catalog.h"

#include "mcp/rpc.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."

enum {
    MAX_DEPTH = 64 /* of a tool's entry; parsers give up not far beyond */
};

static bool is_within_depth(json_t *value, int depth) // NOLINT(misc-no-recursion): bounded by it
{
    if (depth < 0)
        return false;
    for (size_t index = 0; index < json_array_size(value); index++)
        if (!is_within_depth(json_array_get(value, index), depth - 1))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!is_within_depth(json_object_iter_value(at), depth - 1))
            return false;
    return true;
}

/* What the official clients insist on. */
static bool is_object_schema(json_t *schema)
{
    json_t *properties = json_object_get(schema, "properties");
    const json_t *required = json_object_get(schema, "required");
    const json_t *dialect = json_object_get(schema, "$schema");
    if (!rpc_text_is(json_object_get(schema, "type"), "object") ||
        (properties && !json_is_object(properties)) || (required && !json_is_array(required)) ||
        (dialect && !json_is_string(dialect)))
        return false;
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        if (!json_is_object(json_object_iter_value(at)))
            return false;
    for (size_t index = 0; index < json_array_size(required); index++)
        if (!json_is_string(json_array_get(required, index)))
            return false;
    return true;
}

/* Servers write {} for no arguments, and `true` for a property of any type. */
static json_t *mend_schema(json_t *given)
{
    json_t *schema = given && !json_is_null(given) ? json_deep_copy(given) : json_object();
    if (!json_object_get(schema, "type"))
        json_object_set_new(schema, "type", json_string("object"));
    if (json_is_null(json_object_get(schema, "required")))
        json_object_del(schema, "required");
    json_t *properties = json_object_get(schema, "properties");
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        if (json_is_true(json_object_iter_value(at)))
            json_object_iter_set_new(properties, at, json_object());
    return schema;
}

static void copy_text(json_t *to, const json_t *from, const char *key)
{
    if (json_get_text(from, key))
        json_object_set(to, key, json_object_get(from, key));
}

static json_t *copy_annotations(const json_t *given)
{
    static const char *const hints[] = {"readOnlyHint", "destructiveHint", "idempotentHint",
                                        "openWorldHint"};
    json_t *annotations = json_object();
    copy_text(annotations, given, "title");
    for (size_t index = 0; index < COUNT(hints); index++)
        if (json_is_boolean(json_object_get(given, hints[index])))
            json_object_set(annotations, hints[index], json_object_get(given, hints[index]));
    return annotations;
}

/* Icons stay behind: a client would fetch them from outside the sandbox's network rules. */
static json_t *copy_entry(const char *name, json_t *input_schema, const json_t *given)
{
    json_t *entry = json_pack("{ss}", "name", name);
    copy_text(entry, given, "title");
    copy_text(entry, given, "description");
    json_object_set(entry, "inputSchema", input_schema);
    if (is_object_schema(json_object_get(given, "outputSchema")))
        json_object_set(entry, "outputSchema", json_object_get(given, "outputSchema"));
    if (json_is_object(json_object_get(given, "annotations")))
        json_object_set_new(entry, "annotations",
                            copy_annotations(json_object_get(given, "annotations")));
    return entry;
}

/* Returns why the tool is left out, or NULL. */
static const char *add_tool(Catalog *catalog, const char *prefix, json_t *given)
{
    const char *original = json_get_text(given, "name");
    if (!original || !original[0])
        return "it has no name";
    AUTO_BUF Buf name = {0};
    buf_puts(&name, prefix);
    for (const char *at = original; *at && name.size <= CATALOG_MAX_NAME; at++)
        buf_putc(&name, (char)(strchr(NAME_CHARACTERS, *at) ? *at : '_'));
    if (name.size > CATALOG_MAX_NAME)
        return "its name is too long";
    if (json_object_get(catalog->originals, buf_text(&name)))
        return "another has the same name";
    if (rpc_text_is(json_object_get(json_object_get(given, "execution"), "taskSupport"),
                    "required"))
        return "it runs only as a task";
    if (!is_within_depth(given, MAX_DEPTH))
        return "its schema is nested too deeply";
    AUTO_JSON json_t *schema = mend_schema(json_object_get(given, "inputSchema"));
    if (!is_object_schema(schema))
        return "its inputSchema does not describe an object";
    json_object_set(catalog->originals, buf_text(&name), json_object_get(given, "name"));
    json_array_append_new(catalog->tools, copy_entry(buf_text(&name), schema, given));
    return NULL;
}

int catalog_add(Catalog *catalog, const char *prefix, const json_t *page, Buf *notes, Error *err)
{
    if (!catalog->tools) {
        catalog->tools = json_array();
        catalog->originals = json_object();
    }
    if (!json_is_array(page))
        return fail(err, "gateway", "its answer to tools/list has no list of tools");
    AUTO_FREE char *text = json_dumps(page, JSON_COMPACT);
    if (!text)
        return fail_memory(err);
    catalog->size += strlen(text);
    catalog->cost += json_cost(text, strlen(text));
    if (catalog->cost > CATALOG_MAX_COST)
        return fail(err, "gateway", "its list of tools has too many values");
    if (catalog->size > CATALOG_MAX_SIZE ||
        json_array_size(catalog->tools) + json_array_size(page) > CATALOG_MAX_TOOLS)
        return fail(err, "gateway", "its list is past the limit of %d tools or %d bytes",
                    CATALOG_MAX_TOOLS, CATALOG_MAX_SIZE);
    for (size_t index = 0; index < json_array_size(page); index++) {
        json_t *given = json_array_get(page, index);
        const char *reason = add_tool(catalog, prefix, given);
        if (reason)
            buf_printf(notes, "hutch: left out the tool \"%.80s\": %s\n",
                       json_get_text(given, "name") ?: "", reason);
    }
    return 0;
}

/* People write the server's own name for a tool, or the one that their client shows. */
static bool names_tool(const Catalog *catalog, const json_t *name, const char *shown)
{
    return rpc_text_is(name, "*") || rpc_text_is(name, shown) ||
           json_equal(name, json_object_get(catalog->originals, shown));
}

static bool is_listed(const Catalog *catalog, const json_t *names, const char *shown)
{
    for (size_t index = 0; index < json_array_size(names); index++)
        if (names_tool(catalog, json_array_get(names, index), shown))
            return true;
    return false;
}

static void note_strangers(const Catalog *catalog, const json_t *server, const char *key,
                           Buf *notes)
{
    const json_t *names = json_object_get(server, key);
    for (size_t index = 0; index < json_array_size(names); index++) {
        const json_t *name = json_array_get(names, index);
        void *at = json_object_iter(catalog->originals);
        while (at && !names_tool(catalog, name, json_object_iter_key(at)))
            at = json_object_iter_next(catalog->originals, at);
        if (!at)
            buf_printf(notes, "hutch: %s names \"%.80s\", but the server has no such tool\n", key,
                       json_string_value(name) ?: "");
    }
}

void catalog_filter(Catalog *catalog, const json_t *server, Buf *notes)
{
    const json_t *enabled = json_object_get(server, "enabled_tools");
    const json_t *disabled = json_object_get(server, "disabled_tools");
    note_strangers(catalog, server, "enabled_tools", notes);
    note_strangers(catalog, server, "disabled_tools", notes);
    for (size_t index = json_array_size(catalog->tools); index-- > 0;) {
        const char *shown = json_get_text(json_array_get(catalog->tools, index), "name");
        if ((!enabled || is_listed(catalog, enabled, shown)) &&
            !is_listed(catalog, disabled, shown))
            continue;
        json_object_del(catalog->originals, shown);
        json_array_remove(catalog->tools, index);
    }
}

void catalog_free(Catalog *catalog)
{
    json_decref(catalog->tools);
    json_decref(catalog->originals);
    *catalog = (Catalog){0};
}

/* Only newer revisions allow a structured result that is no object, or one without content. */
json_t *catalog_reply(const json_t *result, Error *err)
{
    const json_t *type = json_object_get(result, "resultType");
    if (type && !rpc_text_is(type, "complete")) {
        fail(err, "gateway", "it asks for more input, which the gateway cannot give");
        return NULL;
    }
    json_t *given = json_object_get(result, "content");
    json_t *structured = json_object_get(result, "structuredContent");
    if (!json_is_array(given) && !structured) {
        fail(err, "gateway", "its result has no content");
        return NULL;
    }
    json_t *content = json_is_array(given) ? json_copy(given) : json_array();
    if (json_array_size(content) == 0 && structured) {
        AUTO_BUF Buf text = {0};
        json_add(&text, structured, false);
        json_array_append_new(content,
                              json_pack("{ss ss}", "type", "text", "text", buf_text(&text)));
    }
    json_t *reply = json_pack("{so sO* sb}", "content", content, "structuredContent",
                              json_is_object(structured) ? structured : NULL, "isError",
                              json_get_flag(result, "isError"));
    return check_memory(reply, err);
}
