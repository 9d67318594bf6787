/* The public functions of hutch/tools.h. */
#include "base/export.h"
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

static Request *start(Sandbox *sandbox, const char *name, const char *arguments, unsigned flags,
                      hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *parsed = parse(arguments, &err);
    Request *request = parsed ? tools_start_with(sandbox, name, parsed, flags, &err) : NULL;
    return export_pointer(request, &err, error);
}

hutch_request *hutch_tool_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                hutch_error **error)
{
    return start(sandbox, name, arguments, 0, error);
}

hutch_request *hutch_tool_stream(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                 hutch_error **error)
{
    return start(sandbox, name, arguments, CALL_STREAMS, error);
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
