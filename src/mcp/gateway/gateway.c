#include "mcp/gateway/gateway.h"

#include <pthread.h>
#include <sys/socket.h>

#include "mcp/gateway/client.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/keys.h"
#include "mcp/gateway/remote.h"
#include "mcp/gateway/upstream.h"
#include "os/holding.h"
#include "os/wakeup.h"
#include "workspace/network.h"

enum {
    /* Clients give up on a listing after ten seconds. A slower server is announced later. */
    LIST_PATIENCE_US = 7000000,
    MAX_WATCHERS = 256,
};

/* A copy of this holds its servers, so that no lock is held while one of them is waited for. */
typedef struct {
    Upstream *items[CONFIG_MAX_SERVERS];
    size_t count;
} Servers;

struct Gateway {
    const Store *store;
    Sandbox *sandbox;
    pthread_mutex_t reloading; /* taken first */
    pthread_mutex_t lock;
    Servers servers;
    int watchers[MAX_WATCHERS];
    size_t watcher_count;
};

static void servers_release(Servers *servers)
{
    while (servers->count > 0)
        upstream_release(servers->items[--servers->count]);
}

#define AUTO_SERVERS CLEANUP(servers_release)

static Servers current_servers(Gateway *gateway)
{
    HOLDING(&gateway->lock);
    Servers servers = gateway->servers;
    for (size_t index = 0; index < servers.count; index++)
        upstream_retain(servers.items[index]);
    return servers;
}

static Upstream *find_server(const Servers *servers, const char *name)
{
    for (size_t index = 0; index < servers->count; index++)
        if (same(upstream_name(servers->items[index]), name))
            return servers->items[index];
    return NULL;
}

/* Watchers */

static void drop_watcher(Gateway *gateway, size_t index)
{
    close(gateway->watchers[index]);
    gateway->watchers[index] = gateway->watchers[--gateway->watcher_count];
}

/* One that does not keep up is dropped, which tells it that it has missed something. */
static void announce(void *context, const Error *failure)
{
    Gateway *gateway = context;
    AUTO_JSON json_t *event =
        json_pack("{so*}", "failure", failure ? json_from_error(failure) : NULL);
    AUTO_BUF Buf line = {0};
    json_add(&line, event, false);
    buf_putc(&line, '\n');
    HOLDING(&gateway->lock);
    for (size_t index = gateway->watcher_count; index-- > 0;)
        if (line.failed || send(gateway->watchers[index], line.data, line.size, MSG_NOSIGNAL) !=
                               (ssize_t)line.size)
            drop_watcher(gateway, index);
}

int gateway_add_watcher(Gateway *gateway, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM | SOCKET_NONBLOCK, ends) < 0)
        return fail_errno(err, "make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    HOLDING(&gateway->lock);
    for (size_t index = gateway->watcher_count; index-- > 0;)
        if (is_readable(gateway->watchers[index]))
            drop_watcher(gateway, index);
    if (gateway->watcher_count == MAX_WATCHERS)
        return fail(err, "gateway", "%d clients watch this workspace already", MAX_WATCHERS);
    gateway->watchers[gateway->watcher_count++] = take_fd(&ours);
    return take_fd(&theirs);
}

/* The list */

static int build_list(Gateway *gateway, const Servers *old, Servers *fresh, Error *err)
{
    AUTO_JSON json_t *stored = gateway_read_stored(gateway->store, err);
    if (!stored || config_check_together(stored, err) < 0)
        return -1;
    const char *name;
    json_t *server;
    json_object_foreach (stored, name, server) {
        /* As a part of the server, a new key replaces it like any other change. */
        if (config_is_remote(server))
            json_object_set_new(server, "values", keys_find(server, name));
        Upstream *known = find_server(old, name);
        Upstream *next = known && upstream_is(known, server)
                             ? upstream_retain(known)
                             : upstream_new(name, server, gateway->store, gateway->sandbox,
                                            announce, gateway, err);
        if (!next)
            return -1;
        fresh->items[fresh->count++] = next;
    }
    return 0;
}

int gateway_reload(Gateway *gateway, Error *err)
{
    HOLDING(&gateway->reloading);
    AUTO_SERVERS Servers fresh = {0};
    if (build_list(gateway, &gateway->servers, &fresh, err) < 0)
        return -1;
    pthread_mutex_lock(&gateway->lock);
    AUTO_SERVERS Servers old = gateway->servers;
    gateway->servers = fresh;
    pthread_mutex_unlock(&gateway->lock);
    bool changed = old.count != fresh.count;
    fresh.count = 0;
    for (size_t index = 0; index < old.count; index++) {
        if (find_server(&gateway->servers, upstream_name(old.items[index])) != old.items[index]) {
            upstream_close(old.items[index]);
            changed = true;
        }
    }
    if (changed)
        announce(gateway, NULL);
    return 0;
}

/* Using the servers */

/* All start side by side, so this takes as long as the slowest. */
static void start_all(const Servers *servers, bool for_listing, int cancel_fd)
{
    for (size_t index = 0; index < servers->count; index++)
        upstream_start(servers->items[index], for_listing);
    for (size_t index = 0; index < servers->count; index++)
        upstream_await(servers->items[index], for_listing ? LIST_PATIENCE_US : 0, cancel_fd);
}

static void list_tools(void *state, json_t *tools)
{
    AUTO_SERVERS Servers servers = current_servers(state);
    start_all(&servers, true, -1);
    for (size_t index = 0; index < servers.count; index++)
        upstream_add_tools(servers.items[index], tools);
}

static bool call_tool(void *state, const ToolCall *call, json_t **reply)
{
    AUTO_SERVERS Servers servers = current_servers(state);
    for (size_t index = 0; index < servers.count; index++) {
        if (upstream_owns(servers.items[index], call->name)) {
            *reply = upstream_call(servers.items[index], call);
            return *reply;
        }
    }
    return false;
}

ToolSource gateway_source(Gateway *gateway)
{
    return (ToolSource){.list = list_tools, .call = call_tool, .state = gateway};
}

json_t *gateway_describe(Gateway *gateway, bool start, int cancel_fd)
{
    AUTO_SERVERS Servers servers = current_servers(gateway);
    if (start)
        start_all(&servers, false, cancel_fd);
    json_t *states = json_object();
    for (size_t index = 0; index < servers.count; index++)
        json_object_set_new(states, upstream_name(servers.items[index]),
                            upstream_describe(servers.items[index]));
    return states;
}

json_t *gateway_server_tools(Gateway *gateway, const char *name, int cancel_fd, Error *err)
{
    AUTO_SERVERS Servers servers = current_servers(gateway);
    Upstream *server = find_server(&servers, name);
    if (!server) {
        gateway_fail_unknown(name, err);
        return NULL;
    }
    upstream_start(server, false);
    upstream_await(server, 0, cancel_fd);
    if (upstream_check(server, err) < 0)
        return NULL;
    json_t *tools = json_array();
    upstream_add_tools(server, tools);
    return tools;
}

/* The beginning and the end */

Gateway *gateway_new(const Store *store, Sandbox *sandbox, Error *err)
{
    Gateway *gateway = allocate(sizeof *gateway, err);
    if (!gateway)
        return NULL;
    *gateway = (Gateway){.store = store,
                         .sandbox = sandbox,
                         .reloading = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    workspace_on_hosts_change(remotes_follow_rules);
    if (gateway_reload(gateway, err) == 0)
        return gateway;
    gateway_free(gateway);
    return NULL;
}

void gateway_free(Gateway *gateway)
{
    if (!gateway)
        return;
    for (size_t index = 0; index < gateway->servers.count; index++)
        upstream_close(gateway->servers.items[index]);
    servers_release(&gateway->servers);
    while (gateway->watcher_count > 0)
        drop_watcher(gateway, 0);
    free(gateway);
}
