#include "mcp/remote/mirror.h"

#include <strings.h>

#include "base/text.h"
#include "mcp/gateway/address.h"
#include "mcp/gateway/config.h"
#include "mcp/rpc.h"

#define MARK "x-mcp-header"
#define PARAMETER_PREFIX "Mcp-Param-"
#define ENCODED_START "=?base64?"
#define ENCODED_END "?="

// NOLINTBEGIN(misc-no-recursion): jansson limits the depth

static size_t count_marks(json_t *value)
{
    size_t count = json_is_string(json_object_get(value, MARK));
    for (size_t index = 0; index < json_array_size(value); index++)
        count += count_marks(json_array_get(value, index));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        count += count_marks(json_object_iter_value(at));
    return count;
}

static bool is_valid_mark(const json_t *property, const json_t *found)
{
    const char *name = json_get_text(property, MARK);
    const json_t *type = json_object_get(property, "type");
    if (!name || !header_is_name(name) || rpc_text_is(type, "number") ||
        rpc_text_is(type, "object") || rpc_text_is(type, "array"))
        return false;
    for (void *at = json_object_iter((json_t *)found); at;
         at = json_object_iter_next((json_t *)found, at))
        if (strcasecmp(json_object_iter_key(at), name) == 0)
            return false;
    return true;
}

/* Sets found[name] to the keys that lead to each argument with a valid mark. */
static void find_marks(json_t *schema, json_t *path, json_t *found)
{
    const char *key;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), key, property) {
        json_array_append_new(path, json_string(key));
        if (json_object_size(found) < CONFIG_MAX_HEADERS && is_valid_mark(property, found))
            json_object_set_new(found, json_get_text(property, MARK), json_copy(path));
        find_marks(property, path, found);
        json_array_remove(path, json_array_size(path) - 1);
    }
}

// NOLINTEND(misc-no-recursion)

void mirror_learn(json_t *marks, json_t *tools, Buf *notes)
{
    for (size_t index = json_array_size(tools); index-- > 0;) {
        const json_t *tool = json_array_get(tools, index);
        const char *name = json_get_text(tool, "name") ?: "";
        json_t *schema = json_object_get(tool, "inputSchema");
        AUTO_JSON json_t *path = json_array();
        AUTO_JSON json_t *found = json_object();
        find_marks(schema, path, found);
        json_object_del(marks, name);
        if (json_object_size(found) != count_marks(schema)) {
            buf_printf(notes, "left out the tool \"%.80s\": its " MARK " is not valid\n", name);
            json_array_remove(tools, index);
        } else if (json_object_size(found) > 0) {
            json_object_set(marks, name, found);
        }
    }
}

static bool is_plain(const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++)
        if (text[at] < ' ' || text[at] > '~')
            return false;
    return text[0] != ' ' && !ends_with(text, " ") &&
           !(starts_with(text, ENCODED_START) && ends_with(text, ENCODED_END));
}

/* NULL for a value that has no header. */
static json_t *header_value(const json_t *value)
{
    AUTO_BUF Buf text = {0};
    if (json_is_number(value) || json_is_boolean(value)) {
        json_add(&text, value, false);
    } else if (!json_is_string(value)) {
        return NULL;
    } else if (is_plain(json_string_value(value), json_string_length(value))) {
        buf_puts(&text, json_string_value(value));
    } else {
        buf_puts(&text, ENCODED_START);
        base64_add(&text, json_string_value(value), json_string_length(value));
        buf_puts(&text, ENCODED_END);
    }
    return json_string(buf_text(&text));
}

void mirror_request(const json_t *marks, const json_t *request, json_t *headers)
{
    const json_t *method = json_object_get(request, "method");
    const json_t *params = json_object_get(request, "params");
    json_object_set_new(headers, "Mcp-Method", header_value(method));
    if (!rpc_text_is(method, "tools/call"))
        return;
    json_object_set_new(headers, "Mcp-Name", header_value(json_object_get(params, "name")));
    const char *mark;
    json_t *path;
    json_object_foreach (json_object_get(marks, json_get_text(params, "name") ?: ""), mark, path) {
        const json_t *value = json_object_get(params, "arguments");
        for (size_t index = 0; index < json_array_size(path); index++)
            value = json_object_get(value, json_string_value(json_array_get(path, index)));
        AUTO_BUF Buf name = {0};
        buf_printf(&name, PARAMETER_PREFIX "%s", mark);
        json_object_set_new(headers, name.data, header_value(value));
    }
}
