/* The arguments of a tool call, and the listings that come back from inside a workspace. */
#include "fuzz.h"

#include "tools/client.h"
#include "tools/parts.h"
#include "tools/run/redraw.h"
#include "tools/run/shown.h"
#include "workspace/builtin_call.h"
#include "workspace/files.h"
#include "workspace/operation.h"
#include "workspace/store.h"

static const Tool *called;
static const Buf *listing;

/* What every tool takes for granted. */
static json_t *check_arguments(Toolbox *toolbox UNUSED, const ToolCall *call, Error *err UNUSED)
{
    for (const Parameter *one = called->parameters; one->name; one++) {
        size_t size = 0;
        const char *text = call_bytes(call, one->name, &size);
        if (one->type == PARAMETER_TEXT || one->type == PARAMETER_NAME)
            INSIST(text ? strlen(text) == size : !one->required);
        INSIST(one->type != PARAMETER_NAME || !text || *text);
        INSIST(one->type != PARAMETER_COUNT || call_number(call, one->name, 0) >= 0);
        INSIST(one->type != PARAMETER_SECONDS || call_number(call, one->name, 1) > 0);
        INSIST(!text || !one->choices || strstr(one->choices, text));
    }
    return reply_new(&(Buf){0}, NULL);
}

TARGET(tool_call)
{
    static const Tool *const tools[] = {&shell_tool, &python_tool, &job_tool,
                                        &read_tool,  &write_tool,  &edit_tool,
                                        &glob_tool,  &grep_tool,   &notebook_tool};
    Error err;
    AUTO_JSON json_t *arguments = tools_parse_arguments(input->data, input->size, &err);
    if (!arguments)
        check_error(&err);
    for (size_t i = 0; arguments && i < COUNT(tools); i++) {
        Tool harmless = *(called = tools[i]);
        harmless.run = check_arguments;
        AUTO_JSON json_t *reply = tool_run(&harmless, NULL, &(ToolCall){"", arguments, -1});
        check_sendable(reply);
    }
}

STAND_IN(int, builtin_call_run, Sandbox *sandbox UNUSED, const char *const *argv UNUSED,
         const char *verb UNUSED, const char *path UNUSED, Buf *out, size_t limit UNUSED,
         Error *err UNUSED)
{
    buf_add(out, listing->data, listing->size);
    return 0;
}

STAND_IN(json_t *, operation_run, const char *name UNUSED, const OperationCall *call UNUSED,
         Error *err UNUSED)
{
    return json_array();
}

STAND_IN(Store *, workspace_store, const Sandbox *workspace UNUSED, Error *err UNUSED)
{
    Store *store = calloc(1, sizeof *store);
    store->folder = -1;
    return store;
}

STAND_IN(bool, store_is_locked, const Store *store UNUSED, Lock lock UNUSED)
{
    return true;
}

TARGET(listing)
{
    listing = input;
    for (int of_files = 0; of_files < 2; of_files++) {
        Error err;
        AUTO_JSON json_t *list =
            of_files ? file_list(NULL, "path", &err) : op_processes(&(OperationCall){0}, &err);
        if (list)
            check_sendable(list);
        else
            INSIST(same(err.code, "protocol"));
    }
}

/* What a hutch-tools that was taken over could send. */
TARGET(value)
{
    Unpacker in = unpack_start(input);
    AUTO_JSON json_t *value = unpack_value(&in);
    if (!value)
        return;
    AUTO_BUF Buf packed = {0};
    pack_value(&packed, value);
    in = unpack_start(&packed);
    AUTO_JSON json_t *copy = unpack_value(&in);
    INSIST(json_equal(value, copy) && in.at == in.end);
    Error err;
    json_to_error(value, &err);
}

/* A command's output, on its way to a model. */
TARGET(redraw)
{
    AUTO_BUF Buf seen = {0};
    redraw_add(&seen, buf_text(input), input->size);
    INSIST(!redraw_is_needed(&seen) && seen.size <= 3 * input->size + KIB);
}

/* What a notebook sends for a display or an exception. */
TARGET(shown)
{
    AUTO_JSON json_t *request =
        json_pack("{s[o] so sb sb si}", "results", json_raw(input), "exception", json_raw(input),
                  "is_cell", true, "is_brief", input->size % 2 == 1, "room", 100);
    AUTO_JSON json_t *reply = reply_new(&(Buf){0}, json_pack("{s[] s[]}", "images", "warnings"));
    shown_attach(reply, request);
    check_sendable(reply);
}
