#include "keeper/agent.h"

#include "keeper/tools.h"
#include "mcp/gateway/client.h"
#include "mcp/gateway/gateway.h"
#include "tools/context/instructions.h"
#include "tools/context/skills.h"
#include "workspace/grants.h"
#include "workspace/network.h"

/* Skills and instructions */

static int start_context(const Keeper *keeper, void **state UNUSED, Error *err)
{
    return skills_seed(keeper->sandbox, keeper->store, keeper->policy, err);
}

static json_t *serve_facts(OperationCall *call, Error *err)
{
    const Store *store = call->keeper->store;
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy || workspace_add_hosts(store, policy, err) < 0 ||
        grants_add_to(store, policy, err) < 0)
        return NULL;
    return context_facts(call->keeper->sandbox, policy);
}

const Service context_service = {
    .start = start_context,
    .handlers = (const Handler[]){{REQUEST_CONTEXT_FACTS, serve_facts}, {0}},
};

/* The gateway */

static int start_gateway(const Keeper *keeper, void **state, Error *err)
{
    Gateway *gateway = gateway_new(keeper->store, keeper->sandbox, err);
    if (!gateway)
        return -1;
    ToolSource source = gateway_source(gateway);
    toolbox_add_source(keeper_toolbox(), &source);
    *state = gateway;
    return 0;
}

static void stop_gateway(void *state)
{
    gateway_free(state);
}

static json_t *serve_reload(OperationCall *call, Error *err)
{
    return gateway_reload(call->state, err) < 0 ? NULL : json_object();
}

static json_t *serve_describe(OperationCall *call, Error *err UNUSED)
{
    bool start = json_is_true(json_object_get(call->arguments, "start"));
    return gateway_describe(call->state, start, call->cancel_fd);
}

static json_t *serve_tools(OperationCall *call, Error *err)
{
    const char *name = json_get_text(call->arguments, "name") ?: "";
    return gateway_server_tools(call->state, name, call->cancel_fd, err);
}

/* A request that stayed open would keep the workspace in use; a descriptor does not. */
static json_t *serve_watch(OperationCall *call, Error *err)
{
    int events = gateway_add_watcher(call->state, err);
    if (events < 0)
        return NULL;
    call->answer_fds[call->answer_fd_count++] = events;
    return json_object();
}

const Service gateway_service = {
    .start = start_gateway,
    .stop = stop_gateway,
    .handlers = (const Handler[]){{REQUEST_GATEWAY_RELOAD, serve_reload},
                                  {REQUEST_GATEWAY_DESCRIBE, serve_describe},
                                  {REQUEST_GATEWAY_TOOLS, serve_tools},
                                  {REQUEST_GATEWAY_WATCH, serve_watch},
                                  {0}},
};
