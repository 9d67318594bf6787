#include "mcp/task.h"
#include "tools/client.h"

static bool is_stateless(const Task *task)
{
    return task->revision->traits & REVISION_STATELESS;
}

json_t *task_result(const Task *task, json_t *result)
{
    if (is_stateless(task)) {
        json_object_set_new(result, "resultType", json_string("complete"));
        json_object_set_new(rpc_meta(result), META_SERVER, rpc_identity());
    }
    return rpc_result(task->id, result);
}

/* What we list describes one workspace, and may change at any time. */
static json_t *cacheable_result(const Task *task, json_t *result)
{
    if (is_stateless(task))
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    return task_result(task, result);
}

static json_t *internal_error(const Task *task, const Error *err)
{
    return rpc_error(task->id, RPC_INTERNAL_ERROR, "%s%s%s", err->message,
                     err->fix[0] ? "; fix: " : "", err->fix);
}

/*
 * Where a result has `structuredContent`, these clients show the model that in place of the text.
 * It costs many times the tokens, and has no images.
 */
static bool prefers_text(const json_t *client)
{
    static const char *const names[] = {"claude-code", "codex-mcp-client"};
    return is_one_of(json_get_text(client, "name") ?: "", names, COUNT(names));
}

static void choose_form(Task *task, const json_t *params)
{
    task->is_unstructured =
        task->session->setup.unstructured ||
        prefers_text(json_object_get(json_object_get(params, "_meta"), META_CLIENT));
}

/* Greetings */

static json_t *introduction(const Task *task)
{
    const char *instructions = task->session->setup.instructions;
    return json_pack("{s{s{sb}} so*}", "capabilities", "tools", "listChanged", true, "instructions",
                     instructions && instructions[0] ? json_text(instructions) : NULL);
}

static json_t *initialize(Task *task, const json_t *params)
{
    const json_t *wanted = json_object_get(params, "protocolVersion");
    if (!json_is_string(wanted))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
    const Revision *agreed = revision_find(wanted, false) ?: revision_newest(false);
    task->session->setup.revision = agreed;
    task->session->setup.unstructured |= prefers_text(json_object_get(params, "clientInfo"));
    task->session->follows_tools = true;
    json_t *result =
        json_pack("{ss so}", "protocolVersion", agreed->name, "serverInfo", rpc_identity());
    json_object_update_new(result, introduction(task));
    return task_result(task, result);
}

static json_t *discover(Task *task, const json_t *params UNUSED)
{
    json_t *result = json_pack("{so}", "supportedVersions", revision_names(true));
    json_object_update_new(result, introduction(task));
    return cacheable_result(task, result);
}

static json_t *ping(Task *task, const json_t *params UNUSED)
{
    return task_result(task, json_object());
}

/* Subscriptions */

json_t *subscription_tag(const Task *task)
{
    return json_pack("{s{sO}}", "_meta", META_SUBSCRIPTION, task->id);
}

static json_t *subscribe(Task *task, const json_t *params)
{
    const json_t *filter = json_object_get(params, "notifications");
    if (!json_is_object(filter))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "notifications must be an object");
    task->listens = true;
    task->follows_tools = json_is_true(json_object_get(filter, "toolsListChanged"));
    json_t *granted = subscription_tag(task);
    json_object_set_new(
        granted, "notifications",
        json_pack("{so*}", "toolsListChanged", task->follows_tools ? json_true() : NULL));
    task_notify(task, "notifications/subscriptions/acknowledged", granted);
    return NULL;
}

/* Tools */

void task_report_progress(Task *task, const json_t *notice)
{
    const json_t *amount = json_object_get(notice, "progress");
    const char *message = json_get_text(notice, "message") ?: json_get_text(notice, "step");
    if (!task->progress_token || (!amount && !message))
        return;
    /* The number must grow, and a set-up step, which may come first, has none. */
    double progress = json_number_value(amount);
    bool grows = amount && (!task->progressed || progress > task->progress);
    task->progress = grows ? progress : task->progress + task->progressed;
    task->progressed = true;
    task_notify(task, "notifications/progress",
                json_pack("{sO sf sO* ss*}", "progressToken", task->progress_token, "progress",
                          task->progress, "total", grows ? json_object_get(notice, "total") : NULL,
                          "message", message));
}

static json_t *begin_list(Task *task, const json_t *params)
{
    if (json_string_length(json_object_get(params, "cursor")) > 0)
        return rpc_error(task->id, RPC_INVALID_PARAMS, "Invalid cursor: the list has one page");
    Error err;
    choose_form(task, params);
    task->request = tools_start_list(task->session->setup.workspace, &err);
    return task->request ? NULL : internal_error(task, &err);
}

static json_t *finish_list(Task *task, json_t *tools, const Error *err)
{
    if (!tools)
        return internal_error(task, err);
    if (task->is_unstructured)
        for (size_t index = 0; index < json_array_size(tools); index++)
            json_object_del(json_array_get(tools, index), "outputSchema");
    return cacheable_result(task, json_pack("{sO}", "tools", tools));
}

static json_t *finish_call(Task *task, json_t *answer, const Error *err)
{
    if (!answer && same(err->code, "unknown_tool"))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "%s%s%s", err->message,
                         err->fix[0] ? "; " : "", err->fix);
    /* Any other failure is for the model to read, which it could not in a protocol error. */
    json_t *reply = answer ? json_incref(answer) : reply_from_error(err);
    if (!answer || task->is_unstructured)
        json_object_del(reply, "structuredContent");
    revision_adapt_content(task->revision, json_object_get(reply, "content"));
    return task_result(task, reply);
}

static json_t *begin_call(Task *task, const json_t *params)
{
    const char *name = json_get_text(params, "name");
    if (!json_is_text(json_object_get(params, "name")))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "name must be the name of a tool");
    const json_t *arguments = json_object_get(params, "arguments");
    if (json_is_null(arguments))
        arguments = NULL;
    if (arguments && !json_is_object(arguments))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "arguments must be an object");
    Error err;
    choose_form(task, params);
    unsigned flags = CALL_IS_BRIEF | (task->progress_token ? CALL_STREAMS : 0);
    task->request = tools_start_with(task->session->setup.workspace, name, arguments, flags, &err);
    return task->request ? NULL : finish_call(task, NULL, &err);
}

static const Method methods[] = {
    {"initialize", .stateful = true, .early = true, .begin = initialize},
    {"ping", .stateful = true, .early = true, .begin = ping},
    {"server/discover", .stateless = true, .begin = discover},
    {"subscriptions/listen", .stateless = true, .begin = subscribe},
    {"tools/list", .stateful = true, .stateless = true, .begin = begin_list, .finish = finish_list},
    {"tools/call", .stateful = true, .stateless = true, .begin = begin_call, .finish = finish_call},
};

const Method *method_find(const json_t *name)
{
    for (const Method *method = methods; method < methods + COUNT(methods); method++)
        if (rpc_text_is(name, method->name))
            return method;
    return NULL;
}
