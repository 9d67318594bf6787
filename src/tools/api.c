/* The public functions of hutch/tools.h. */
#include "base/export.h"
#include "hutch/tools.h"
#include "tools/client.h"

char *hutch_tools(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    Question question = {.name = REQUEST_TOOLS_LIST};
    return export_json(workspace_ask(sandbox, &question, &err), &err, error);
}

hutch_request *hutch_tool_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *parsed =
        tools_parse_arguments(arguments, arguments ? strlen(arguments) : 0, &err);
    return export_pointer(parsed ? tools_start_call(sandbox, name, parsed, &err) : NULL, &err,
                          error);
}

char *hutch_tool(hutch_sandbox *sandbox, const char *name, const char *arguments,
                 hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *parsed =
        tools_parse_arguments(arguments, arguments ? strlen(arguments) : 0, &err);
    return export_json(parsed ? tools_call(sandbox, name, parsed, &err) : NULL, &err, error);
}
