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
typedef struct {
    json_t *name;
    Buf arguments;
} CallText;

static void call_text_free(CallText *call)
{
    json_decref(call->name);
}

static Question question_of(CallText *call, const char *name, const char *arguments)
{
    arguments = arguments ?: "{}";
    *call = (CallText){json_pack("{so}", "name", json_text(name)),
                       {(char *)arguments, strlen(arguments)}};
    call->arguments.failed = !call->name;
    return (Question){REQUEST_TOOLS_CALL, call->name, .data = &call->arguments};
}

hutch_request *hutch_tool_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                hutch_error **error)
{
    Error err;
    CLEANUP(call_text_free) CallText call;
    Question question = question_of(&call, name, arguments);
    return export_pointer(request_start(sandbox, &question, &err), &err, error);
}

char *hutch_tool(hutch_sandbox *sandbox, const char *name, const char *arguments,
                 hutch_error **error)
{
    Error err;
    CLEANUP(call_text_free) CallText call;
    AUTO_BUF Buf reply = {0};
    Question question = question_of(&call, name, arguments);
    if (workspace_ask_text(sandbox, &question, &reply, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&reply, &err, error);
}
