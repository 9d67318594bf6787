/* The public functions of hutch/tools.h. */
#include "base/export.h"
#include "hutch/tools.h"
#include "tools/client.h"

/* Takes the Request, which may be NULL. */
static char *final_answer(Request *started, hutch_error **error)
{
    AUTO_REQUEST Request *request = started;
    while (request) {
        AUTO_FREE char *json = NULL;
        int outcome = hutch_request_wait(request, -1, &json, error);
        if (outcome == 0)
            return TAKE(json);
        if (outcome == -1)
            break;
    }
    return NULL;
}

char *hutch_tools(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    return final_answer(export_pointer(tools_start_list(sandbox, &err), &err, error), error);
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
    return final_answer(hutch_tool_start(sandbox, name, arguments, error), error);
}
