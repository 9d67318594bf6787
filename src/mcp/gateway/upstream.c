#include "mcp/gateway/upstream.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/launch.h"
#include "os/holding.h"
#include "os/wakeup.h"

enum {
    RETRY_GAP_US = 30000000, /* before a listing tries a failed server again */
    REFRESH_GAP_US = 200000, /* between two listings that the server itself asks for */
    MAX_REFRESH_TRIES = 6,   /* in a row; the gap doubles with each */
    PING_PATIENCE_US = 3000000,
    LOG_IN_ERROR = 1000,
};

typedef enum {
    STATE_STOPPED,
    STATE_STARTING,
    STATE_RUNNING,
    STATE_CRASHED,
    STATE_FAILED,
} State;

static const char *const state_names[] = {"stopped", "starting", "running", "crashed", "failed"};

struct Upstream {
    atomic_int users;
    char *name;
    Prefix prefix;
    json_t *server;
    const Store *store;
    Sandbox *sandbox;
    UpstreamListener listener;
    void *context;
    Peer *peer;
    Remote *remote; /* the thread's alone; NULL unless a remote server is in use */

    pthread_mutex_t lock;
    pthread_cond_t wanted;
    Wakeup settled; /* readable whenever the state is not STATE_STARTING */
    pthread_t thread;
    bool has_thread;
    bool closed;
    State state;
    uint64_t since_us;
    Error cause; /* of the last failure or crash */
    Catalog catalog;
    bool listed; /* so a client would want to know of a change */
};

/* The server's thread */

/* Needs the lock. */
static void set_state(Upstream *upstream, State state)
{
    upstream->state = state;
    upstream->since_us = now_us();
    wakeup_clear(&upstream->settled);
    if (state != STATE_STARTING)
        wakeup_send(&upstream->settled);
}

static int refresh_tools(Upstream *upstream, uint64_t deadline_us, Error *err)
{
    AUTO_CATALOG Catalog fresh = {0};
    if (launch_fetch_tools(upstream->peer, upstream->server, upstream->prefix.text, deadline_us,
                           &fresh, err) < 0)
        return -1;
    peer_admit(upstream->peer);
    pthread_mutex_lock(&upstream->lock);
    Catalog old = upstream->catalog;
    bool is_news = upstream->listed && !json_equal(old.tools, fresh.tools);
    upstream->catalog = fresh;
    fresh = old;
    set_state(upstream, STATE_RUNNING);
    pthread_mutex_unlock(&upstream->lock);
    if (is_news)
        upstream->listener(upstream->context, NULL);
    return 0;
}

static int get_going(Upstream *upstream, Error *err)
{
    uint64_t deadline = now_us() + launch_start_patience_us(upstream->server);
    if (config_is_remote(upstream->server) &&
        !(upstream->remote =
              remote_open(upstream->store, upstream->sandbox, upstream->server, err)))
        return -1;
    if (launch_server(upstream->peer, upstream->sandbox, upstream->server, upstream->remote,
                      deadline, err) == 0 &&
        refresh_tools(upstream, deadline, err) == 0)
        return 0;
    remote_explain(upstream->remote, err);
    launch_suggest_fix(upstream->server, err);
    return -1;
}

/*
 * A listing that fails leaves the old one and is tried again, since the server announces a change
 * only once. If the server has ended, the next round says so.
 */
static void serve(Upstream *upstream, Error *cause)
{
    uint64_t next_us = 0;
    int failures = 0;
    while (peer_drive(upstream->peer, failures > 0, next_us, cause) == 0) {
        uint64_t deadline_us = now_us() + launch_start_patience_us(upstream->server);
        bool has_failed = refresh_tools(upstream, deadline_us, cause) < 0;
        failures = has_failed ? (failures + 1) % MAX_REFRESH_TRIES : 0;
        next_us = now_us() + ((uint64_t)REFRESH_GAP_US << failures);
    }
}

/* The log goes on one line, as an Error has no others. */
static void add_log_to_error(Upstream *upstream, Error *err)
{
    AUTO_BUF Buf log = {0};
    AUTO_BUF Buf line = {0};
    peer_add_log_to(upstream->peer, &log);
    char *rest = log.data;
    for (const char *part; (part = strsep(&rest, "\r\n"));) {
        part += strspn(part, " \t");
        if (part[0])
            buf_printf(&line, "%s%s", line.size ? " | " : "", part);
    }
    if (line.size == 0)
        return;
    Error bare = *err;
    fail(err, bare.code, "%s; its log ends: %s", bare.message,
         line.data + line.size - MIN(line.size, (size_t)LOG_IN_ERROR));
    with_fix(err, "%s", bare.fix);
}

static void run_once(Upstream *upstream)
{
    Error cause;
    bool started = get_going(upstream, &cause) == 0;
    if (started)
        serve(upstream, &cause);
    with_context(&cause, "MCP server \"%s\" %s", upstream->name,
                 started ? "stopped" : "failed to start");
    error_set_code(&cause, "gateway");

    /* The state changes first, so that a caller who hears of the end can start it again at once. */
    pthread_mutex_lock(&upstream->lock);
    upstream->cause = cause;
    set_state(upstream, started ? STATE_CRASHED : STATE_FAILED);
    bool is_news = !started && !upstream->closed;
    pthread_mutex_unlock(&upstream->lock);
    if (is_news) {
        Error full = cause;
        add_log_to_error(upstream, &full);
        upstream->listener(upstream->context, &full);
    }
    peer_end(upstream->peer, &cause);
    remote_close(TAKE(upstream->remote));
}

static void *run(void *argument)
{
    Upstream *upstream = argument;
    pthread_mutex_lock(&upstream->lock);
    while (!upstream->closed) {
        if (upstream->state != STATE_STARTING) {
            pthread_cond_wait(&upstream->wanted, &upstream->lock);
            continue;
        }
        pthread_mutex_unlock(&upstream->lock);
        run_once(upstream);
        pthread_mutex_lock(&upstream->lock);
    }
    set_state(upstream, STATE_STOPPED);
    pthread_mutex_unlock(&upstream->lock);
    return NULL;
}

/* Starting */

static bool needs_start(const Upstream *upstream, bool for_listing)
{
    if (upstream->closed || upstream->state == STATE_STARTING || upstream->state == STATE_RUNNING)
        return false;
    if (!for_listing || upstream->state == STATE_STOPPED)
        return true;
    return !upstream->catalog.tools && now_us() - upstream->since_us > RETRY_GAP_US;
}

void upstream_start(Upstream *upstream, bool for_listing)
{
    HOLDING(&upstream->lock);
    if (needs_start(upstream, for_listing)) {
        int problem =
            upstream->has_thread ? 0 : pthread_create(&upstream->thread, NULL, run, upstream);
        if (problem)
            error_set(&upstream->cause, problem, "gateway", "start a thread for an MCP server");
        upstream->has_thread = !problem;
        set_state(upstream, problem ? STATE_FAILED : STATE_STARTING);
        pthread_cond_signal(&upstream->wanted);
    }
}

void upstream_await(Upstream *upstream, uint64_t patience_us, int cancel_fd)
{
    for (;;) {
        pthread_mutex_lock(&upstream->lock);
        bool starting = upstream->state == STATE_STARTING;
        uint64_t deadline = patience_us ? upstream->since_us + patience_us : 0;
        pthread_mutex_unlock(&upstream->lock);
        if (!starting ||
            wait_readable(upstream->settled.fd, cancel_fd, ms_until(deadline)) != WAIT_READY)
            return;
    }
}

static int check_state(Upstream *upstream, Error *err)
{
    HOLDING(&upstream->lock);
    if (upstream->closed)
        return fail(err, "gateway", "MCP server \"%s\" was removed or replaced", upstream->name);
    if (upstream->state == STATE_STARTING)
        return fail(err, "cancelled", "MCP server \"%s\" is still starting", upstream->name);
    if (upstream->state == STATE_RUNNING)
        return 0;
    *err = upstream->cause;
    return -1;
}

int upstream_check(Upstream *upstream, Error *err)
{
    if (check_state(upstream, err) == 0)
        return 0;
    add_log_to_error(upstream, err);
    return -1;
}

/* Calls */

/* It has no structured result, which a client would hold against the tool's own schema. */
static json_t *failure_reply(Upstream *upstream, const Error *err, bool with_log)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf log = {0};
    buf_printf(&text, "error: %s", err->message);
    if (err->fix[0])
        buf_printf(&text, "\nfix: %s", err->fix);
    if (with_log)
        peer_add_log_to(upstream->peer, &log);
    if (log.size > 0)
        buf_printf(&text, "\nThe end of its log:\n%s", buf_text(&log));
    json_t *reply = reply_new(&text, NULL);
    reply_set_failed(reply);
    return reply;
}

/* One slow call leaves a server alone. One that answers nothing would fail all later calls too. */
static void handle_timeout(Upstream *upstream, const ToolCall *call, uint64_t patience, Error *err)
{
    fail(err, "timeout", "no answer after %g s", (double)patience / 1e6);
    if (peer_is_responsive(upstream->peer, now_us() + PING_PATIENCE_US, call->cancel_fd))
        return;
    Error cause;
    fail(&cause, "gateway", "it no longer answered, so it was ended");
    peer_interrupt(upstream->peer, &cause, false);
    /* This fails as soon as the peer has ended, after which a call starts the server anew. */
    peer_is_responsive(upstream->peer, now_us() + PING_PATIENCE_US, call->cancel_fd);
    with_fix(err, "it was hung, and was ended; the next call starts it again");
}

static json_t *forward(Upstream *upstream, const ToolCall *call, json_t *tool)
{
    uint64_t patience = launch_call_patience_us(upstream->server, sandbox_plan(upstream->sandbox));
    Query query = {
        .method = "tools/call",
        .params = json_pack("{so so}", "name", tool, "arguments",
                            json_incref((json_t *)call->arguments) ?: json_object()),
        .deadline_us = now_us() + patience,
        .cancel_fd = call->cancel_fd,
        .progress = call->progress,
        .listener = call->listener,
    };
    Error err;
    AUTO_JSON json_t *result = peer_ask(upstream->peer, &query, &err);
    json_t *reply = result ? catalog_reply(result, &err) : NULL;
    if (reply)
        return reply;
    bool ended = !result && same(err.code, "gateway");
    if (same(err.code, "timeout"))
        handle_timeout(upstream, call, patience, &err);
    if (ended)
        with_fix(&err, "the next call starts it again, without what it held in memory");
    else
        with_context(&err, "MCP server \"%s\"", upstream->name);
    return failure_reply(upstream, &err, ended || same(err.code, "timeout"));
}

json_t *upstream_call(Upstream *upstream, const ToolCall *call)
{
    Error err;
    upstream_start(upstream, false);
    upstream_await(upstream, 0, call->cancel_fd);
    if (check_state(upstream, &err) < 0)
        return failure_reply(upstream, &err, true);
    pthread_mutex_lock(&upstream->lock);
    json_t *tool = json_incref(json_object_get(upstream->catalog.originals, call->name));
    pthread_mutex_unlock(&upstream->lock);
    return tool ? forward(upstream, call, tool) : NULL;
}

/* What is known of it. */

void upstream_add_tools(Upstream *upstream, json_t *tools)
{
    HOLDING(&upstream->lock);
    json_array_extend(tools, upstream->catalog.tools);
    upstream->listed = true;
}

json_t *upstream_describe(Upstream *upstream)
{
    AUTO_BUF Buf log = {0};
    peer_add_log_to(upstream->peer, &log);
    HOLDING(&upstream->lock);
    const json_t *tools = upstream->catalog.tools;
    json_t *names = tools ? json_array() : json_null();
    for (size_t index = 0; index < json_array_size(tools); index++)
        json_array_append(names, json_object_get(json_array_get(tools, index), "name"));
    bool has_cause = upstream->state == STATE_CRASHED || upstream->state == STATE_FAILED;
    return json_pack("{ss so so so}", "state", state_names[upstream->state], "tools", names,
                     "error", has_cause ? json_from_error(&upstream->cause) : json_null(), "log",
                     json_text(buf_text(&log)));
}

const char *upstream_name(const Upstream *upstream)
{
    return upstream->name;
}

bool upstream_is(const Upstream *upstream, const json_t *server)
{
    return json_equal(upstream->server, server);
}

bool upstream_owns(const Upstream *upstream, const char *tool)
{
    return starts_with(tool, upstream->prefix.text);
}

/* The beginning and the end */

Upstream *upstream_new(const char *name, const json_t *server, const Store *store, Sandbox *sandbox,
                       UpstreamListener listener, void *context, Error *err)
{
    Upstream *upstream = allocate(sizeof *upstream, err);
    if (!upstream)
        return NULL;
    *upstream = (Upstream){
        .users = 1,
        .name = strdup(name),
        .prefix = config_prefix(name),
        .server = json_deep_copy(server),
        .store = store,
        .sandbox = sandbox,
        .listener = listener,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wanted = PTHREAD_COND_INITIALIZER,
    };
    if (wakeup_open(&upstream->settled) < 0 || !upstream->name || !upstream->server)
        fail_errno(err, "set up MCP server \"%s\"", name);
    else
        upstream->peer = peer_new(err);
    if (upstream->peer)
        return upstream;
    upstream_release(upstream);
    return NULL;
}

Upstream *upstream_retain(Upstream *upstream)
{
    upstream->users++;
    return upstream;
}

void upstream_close(Upstream *upstream)
{
    Error cause;
    fail(&cause, "gateway", "it was removed or replaced");
    pthread_mutex_lock(&upstream->lock);
    upstream->closed = true;
    pthread_cond_signal(&upstream->wanted);
    pthread_mutex_unlock(&upstream->lock);
    peer_interrupt(upstream->peer, &cause, true);
    if (upstream->has_thread)
        pthread_join(upstream->thread, NULL);
}

void upstream_release(Upstream *upstream)
{
    if (!upstream || --upstream->users > 0)
        return;
    peer_free(upstream->peer);
    catalog_free(&upstream->catalog);
    wakeup_close(&upstream->settled);
    json_decref(upstream->server);
    free(upstream->name);
    free(upstream);
}
