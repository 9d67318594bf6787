#include "tools/client.h"

#include "base/text.h"

Request *tools_start_list(Sandbox *workspace, Error *err)
{
    return request_start(workspace, &(Question){.name = REQUEST_TOOLS_LIST}, err);
}

Request *tools_start_call(Sandbox *workspace, const char *name, const json_t *arguments, Error *err)
{
    AUTO_JSON json_t *call =
        json_pack("{so sO*}", "name", json_text(name), "arguments", (json_t *)arguments);
    if (!call) {
        fail_memory(err);
        return NULL;
    }
    Question question = {.name = REQUEST_TOOLS_CALL, .arguments = call};
    return request_start(workspace, &question, err);
}

json_t *tools_call(Sandbox *workspace, const char *name, const json_t *arguments, Error *err)
{
    AUTO_REQUEST Request *request = tools_start_call(workspace, name, arguments, err);
    return request ? request_finish(request, err) : NULL;
}

json_t *tools_parse_arguments(const char *text, size_t size, Error *err)
{
    if (!text)
        return json_object();
    AUTO_BUF Buf decoded = {0};
    AUTO_JSON json_t *arguments = NULL;
    if (text_add_decoded(&decoded, text, size))
        arguments = json_loadb(buf_text(&decoded), decoded.size,
                               JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    /* The stricter parser is the one that explains a fault. */
    if (!arguments)
        arguments = json_parse(text, size, "arguments", "usage", err);
    if (json_is_object(arguments))
        return TAKE(arguments);
    if (arguments)
        fail(err, "usage", "the arguments must be a JSON object, such as {\"command\": \"ls\"}");
    return NULL;
}
