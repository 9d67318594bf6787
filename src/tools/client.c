#include "tools/client.h"

#include "base/bom.h"
#include "base/text.h"
#include "wire/value.h"

Request *tools_start_list(Sandbox *workspace, Error *err)
{
    return request_start(workspace, &(Question){.name = REQUEST_TOOLS_LIST}, err);
}

/* The arguments travel parsed, as wire/value.h has them, so the keeper need not parse them again.
 */
typedef struct {
    json_t *call;
    Buf arguments;
} ToolQuestion;

static void tool_question_free(ToolQuestion *question)
{
    json_decref(question->call);
    buf_free(&question->arguments);
}

static ToolQuestion tool_question(const char *name, const json_t *arguments, unsigned flags)
{
    ToolQuestion question = {json_pack("{so si}", "name", json_text(name), "flags", (int)flags)};
    pack_value(&question.arguments, arguments ?: json_null());
    question.arguments.failed |= !question.call;
    return question;
}

Request *tools_start_with(Sandbox *workspace, const char *name, const json_t *arguments,
                          unsigned flags, Error *err)
{
    CLEANUP(tool_question_free) ToolQuestion asked = tool_question(name, arguments, flags);
    Question question = {REQUEST_TOOLS_CALL, asked.call, .data = &asked.arguments};
    return request_start(workspace, &question, err);
}

int tools_call(Sandbox *workspace, const char *name, const json_t *arguments, Buf *reply,
               Error *err)
{
    CLEANUP(tool_question_free) ToolQuestion asked = tool_question(name, arguments, 0);
    Question question = {REQUEST_TOOLS_CALL, asked.call, .data = &asked.arguments};
    return workspace_ask_text(workspace, &question, reply, err);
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
