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

/* The arguments and the reply travel as they are: only the keeper parses the first. */
static Buf data_of(const json_t *call, const char *arguments)
{
    arguments = arguments ?: "{}";
    return (Buf){(char *)arguments, strlen(arguments), .failed = !call};
}

static Request *start(Sandbox *sandbox, const char *name, const char *arguments, int flags,
                      hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *call = json_pack("{so si}", "name", json_text(name), "flags", flags);
    Buf data = data_of(call, arguments);
    Question question = {REQUEST_TOOLS_CALL, call, .data = &data};
    return export_pointer(request_start(sandbox, &question, &err), &err, error);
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
    AUTO_JSON json_t *call = json_pack("{so}", "name", json_text(name));
    Buf data = data_of(call, arguments);
    Question question = {REQUEST_TOOLS_CALL, call, .data = &data};
    if (workspace_ask_text(sandbox, &question, &reply, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&reply, &err, error);
}
