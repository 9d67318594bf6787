/* The public functions of hutch/tools.h. */
#include "base/export.h"
#include "base/text.h"
#include "hutch/tools.h"
#include "tools/client.h"

char *hutch_tools(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    AUTO_BUF Buf list = {0};
    if (workspace_ask_text(sandbox, &(Question){REQUEST_TOOLS_LIST}, &list, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&list, &err, error);
}

static json_t *parse(const char *arguments, Error *err)
{
    arguments = arguments ?: "{}";
    return tools_parse_arguments(arguments, strlen(arguments), err);
}

static int add_text(json_t *arguments, const char *key, const char *text, size_t size, Error *err)
{
    if (!utf8_is_valid(key, strlen(key)) || !utf8_is_valid(text, size))
        return fail(err, "usage", "the argument \"%.60s\" is not UTF-8", key);
    if (json_object_get(arguments, key))
        return fail(err, "usage", "the argument \"%.60s\" is given twice", key);
    json_t *value = json_stringn_nocheck(text ?: "", size);
    return json_object_set_new(arguments, key, value) < 0 ? fail_memory(err) : 0;
}

hutch_request *hutch_tool_start_with_text(hutch_sandbox *sandbox, const char *name,
                                          const char *arguments, const char *key, const void *text,
                                          size_t size, int streams, hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *parsed = parse(arguments, &err);
    if (!parsed || (key && add_text(parsed, key, text, size, &err) < 0))
        return export_pointer(NULL, &err, error);
    Request *request = tools_start_with(sandbox, name, parsed, streams ? CALL_STREAMS : 0, &err);
    return export_pointer(request, &err, error);
}

hutch_request *hutch_tool_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                hutch_error **error)
{
    return hutch_tool_start_with_text(sandbox, name, arguments, NULL, NULL, 0, false, error);
}

hutch_request *hutch_tool_stream(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                 hutch_error **error)
{
    return hutch_tool_start_with_text(sandbox, name, arguments, NULL, NULL, 0, true, error);
}

char *hutch_tool(hutch_sandbox *sandbox, const char *name, const char *arguments,
                 hutch_error **error)
{
    Error err;
    AUTO_BUF Buf reply = {0};
    AUTO_JSON json_t *parsed = parse(arguments, &err);
    if (!parsed || tools_call(sandbox, name, parsed, &reply, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&reply, &err, error);
}
