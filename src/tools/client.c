#include "tools/client.h"

#include "base/bom.h"
#include "base/text.h"

Request *tools_start_list(Sandbox *workspace, Error *err)
{
    return request_start(workspace, &(Question){.name = REQUEST_TOOLS_LIST}, err);
}

Request *tools_start_with(Sandbox *workspace, const char *name, const json_t *arguments,
                          unsigned flags, Error *err)
{
    AUTO_JSON json_t *call = json_pack("{so si sO*}", "name", json_text(name), "flags", (int)flags,
                                       "arguments", (json_t *)arguments);
    Question question = {.name = REQUEST_TOOLS_CALL, .arguments = call};
    return check_memory(call, err) ? request_start(workspace, &question, err) : NULL;
}

Request *tools_start_call(Sandbox *workspace, const char *name, const json_t *arguments, Error *err)
{
    return tools_start_with(workspace, name, arguments, 0, err);
}

Request *tools_start_stream(Sandbox *workspace, const char *name, const json_t *arguments,
                            Error *err)
{
    return tools_start_with(workspace, name, arguments, CALL_STREAMS, err);
}

bool tools_is_streamed(const json_t *notice)
{
    return json_object_get(notice, "stream") || json_object_get(notice, "result") ||
           json_object_get(notice, "exception");
}

json_t *tools_parse_arguments(const char *text, size_t size, Error *err)
{
    AUTO_BUF Buf decoded = {0};
    if (bom_find(text, size) && text_add_decoded(&decoded, text, size)) {
        text = buf_text(&decoded);
        size = decoded.size;
    }
    if (strlen(text) != size) {
        fail(err, "usage", "the arguments have a NUL byte, as UTF-16 does; save them as UTF-8");
        return NULL;
    }
    if (json_check_cost(text, size, err) < 0)
        return NULL;
    json_error_t problem;
    AUTO_JSON json_t *arguments =
        json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (!arguments)
        json_explain(text, &problem, "arguments", "usage", err);
    if (json_is_object(arguments))
        return TAKE(arguments);
    if (arguments)
        fail(err, "usage", "the arguments must be a JSON object, such as {\"command\": \"ls\"}");
    return NULL;
}
