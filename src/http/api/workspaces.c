/* Making and listing workspaces, and calling their tools. */
#include "http/api/api.h"
#include "http/api/body.h"
#include "http/served.h"
#include "http/variant.h"
#include "os/wakeup.h"
#include "tools/client.h"

int api_list_workspaces(HttpCall *call, Error *err)
{
    json_t *list = served_list(call_site(call), err);
    return list ? call_reply_json(call, 200, json_pack("{so}", "workspaces", list), err) : -1;
}

static Store *create(HttpCall *call, const Store *original, Error *err)
{
    AUTO_JSON json_t *body = body_with_keys(call, (const char *[]){"name", "image", NULL}, err);
    const json_t *given = json_object_get(body, "name");
    const char *name = given ? body_text(given, "name", err) : NULL;
    if (!body || (given && !name))
        return NULL;
    json_t *image = json_object_get(body, "image");
    if (image && original) {
        fail(err, "ceiling", "a fork has the image of its original");
        return NULL;
    }
    AUTO_JSON json_t *variant = image && variant_check_image(call_site(call), image, err)
                                    ? check_memory(json_pack("{sO}", "image", image), err)
                                    : NULL;
    if (image && !variant)
        return NULL;
    return served_create(call_site(call), name,
                         (ServedOrigin){original, call_part(call, "tag"), variant}, err);
}

static int reply_created(HttpCall *call, const Store *store, Error *err)
{
    AUTO_BUF Buf location = {0};
    buf_printf(&location, "/v1/workspaces/%s", store->name);
    call_add_header(call, "Location", buf_text(&location));
    return call_reply_json(call, 201, served_describe(store), err);
}

/* One that cannot start is not kept, and nor is one whose name its client will never hear. */
int api_create_workspace(HttpCall *call, Error *err)
{
    AUTO_STORE Store *store = create(call, NULL, err);
    if (!store)
        return -1;
    AUTO_SANDBOX Sandbox *workspace = workspace_open(store->name, NULL, 0, err);
    if (workspace && served_start(call, workspace, err) == 0)
        return reply_created(call, store, err);
    Error ignored;
    workspace_remove(store, &ignored);
    return -1;
}

int api_fork_workspace(HttpCall *call, Error *err)
{
    AUTO_STORE Store *original = served_store(call, err);
    AUTO_STORE Store *fork = original ? create(call, original, err) : NULL;
    return fork ? reply_created(call, fork, err) : -1;
}

int api_get_workspace(HttpCall *call, Error *err)
{
    AUTO_STORE Store *store = served_store(call, err);
    return store ? call_reply_json(call, 200, served_describe(store), err) : -1;
}

int api_list_tools(HttpCall *call, Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = served_sandbox(call, err);
    json_t *tools = workspace ? served_await(call, tools_start_list(workspace, err), err) : NULL;
    return tools ? call_reply_json(call, 200, json_pack("{so}", "tools", tools), err) : -1;
}

/* Takes the value. */
static int send_line(HttpCall *call, json_t *value, Error *err)
{
    AUTO_BUF Buf line = {0};
    line.failed = !value;
    json_add(&line, value, false);
    json_decref(value);
    buf_putc(&line, '\n');
    return line.failed ? fail_memory(err) : call_stream(call, line.data, line.size, err);
}

/* The stream begins with its first line, so that a refusal before that has its own status. */
static int stream_tool(HttpCall *call, Request *request, Error *err)
{
    for (bool has_begun = false;;) {
        if (wait_readable(hutch_request_fd(request), call_cancel_fd(call), -1) & WAIT_CANCELLED)
            return fail_cancelled(err);
        AUTO_JSON json_t *value = NULL;
        int outcome = request_wait(request, 0, &value, err);
        if (outcome == -1)
            return -1;
        if (outcome != 0 && !tools_is_streamed(value))
            continue;
        if (!has_begun)
            call_begin_stream(call, "application/x-ndjson");
        has_begun = true;
        if (outcome == 0)
            return send_line(call, json_pack("{sO}", "reply", value), err);
        if (send_line(call, TAKE(value), err) < 0)
            return -1;
    }
}

int api_call_tool(HttpCall *call, Error *err)
{
    const char *streams = call_query(call, "stream") ?: "false";
    if (!same(streams, "true") && !same(streams, "false"))
        return fail(err, "request", "stream must be true or false");
    AUTO_JSON json_t *arguments = body_object(call, err);
    AUTO_SANDBOX Sandbox *workspace = arguments ? served_sandbox(call, err) : NULL;
    if (!workspace)
        return -1;
    if (same(streams, "true")) {
        AUTO_REQUEST Request *request =
            tools_start_stream(workspace, call_part(call, "tool"), arguments, err);
        return request ? stream_tool(call, request, err) : -1;
    }
    Request *request = tools_start_call(workspace, call_part(call, "tool"), arguments, err);
    json_t *reply = served_await(call, request, err);
    return reply ? call_reply_json(call, 200, reply, err) : -1;
}
