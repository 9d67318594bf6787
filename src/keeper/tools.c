#include "keeper/tools.h"

#include "tools/client.h"
#include "wire/value.h"

static Toolbox *toolbox;

Toolbox *keeper_toolbox(void)
{
    return toolbox;
}

static int start(const Keeper *keeper, void **state, Error *err)
{
    *state = toolbox = toolbox_new(keeper->sandbox, keeper->jobs);
    return toolbox ? 0 : fail_memory(err);
}

static void stop(void *state)
{
    toolbox_free(state);
    toolbox = NULL;
}

static json_t *serve_list(OperationCall *call, Error *err UNUSED)
{
    return toolbox_list(call->state);
}

static void pass_progress(void *call, const json_t *note)
{
    service_progress(call, json_deep_copy(note));
}

static json_t *serve_call(OperationCall *call, Error *err)
{
    Unpacker in = unpack_start(&call->data);
    AUTO_JSON json_t *arguments = unpack_value(&in);
    if (!arguments) {
        fail(err, "protocol", "the keeper cannot read the arguments of this call");
        with_fix(err, "if hutch was upgraded, hutch stop %s", call->store->name);
        return NULL;
    }
    ToolCall tool_call = {
        .name = json_get_text(call->arguments, "name") ?: "",
        .arguments = json_is_object(arguments) ? arguments : NULL,
        .cancel_fd = call->cancel_fd,
        .progress = pass_progress,
        .listener = call,
        .afterwards = &call->afterwards,
        .flags = (unsigned)json_get_integer(call->arguments, "flags"),
    };
    json_t *reply = toolbox_call(call->state, &tool_call, err);
    if (json_is_string(reply))
        buf_add(&call->answer_text, json_string_value(reply), json_string_length(reply));
    return reply;
}

static const Handler handlers[] = {
    {REQUEST_TOOLS_LIST, serve_list},
    {REQUEST_TOOLS_CALL, serve_call},
    {0},
};

const Service tools_service = {.start = start, .stop = stop, .handlers = handlers};
