#include "mcp/elicit.h"
#include "mcp/gateway/client.h"

#define TOOLS_CHANGED "notifications/tools/list_changed"

/* One message of the client's, which may be a batch of requests. */
struct Exchange {
    void *origin;
    bool is_batch;
    json_t *responses;
    size_t users;
};

static void send_message(const Session *session, void *origin, json_t *message, bool last)
{
    if (message || last)
        session->transport.send(session->transport.state, origin, message, last);
    json_decref(message);
}

static void watch(const Session *session, int fd, bool wanted)
{
    session->transport.watch(session->transport.state, fd, wanted);
}

static void exchange_leave(const Session *session, Exchange *exchange)
{
    if (--exchange->users > 0)
        return;
    json_t *first = json_array_get(exchange->responses, 0);
    json_t *message = first && exchange->is_batch ? exchange->responses : first;
    send_message(session, exchange->origin, json_incref(message), true);
    json_decref(exchange->responses);
    free(exchange);
}

/* Tasks */

void task_notify(const Task *task, const char *method, json_t *params)
{
    send_message(task->session, task->exchange->origin, rpc_notification(method, params), false);
}

static void drop_request(Task *task)
{
    if (task->request)
        watch(task->session, hutch_request_fd(task->request), false);
    hutch_request_free(TAKE(task->request));
}

/* Takes the response, which is NULL for a request that the client has cancelled. */
static void task_end(Task *task, json_t *response)
{
    Session *session = task->session;
    size_t kept = 0;
    vec_each (each, &session->tasks)
        if (*each != task)
            session->tasks.items[kept++] = *each;
    session->tasks.count = kept;

    drop_request(task);
    json_array_append_new(task->exchange->responses, response);
    exchange_leave(session, task->exchange);
    json_decref(task->id);
    json_decref(task->progress_token);
    free(task);
}

/* Takes what its method's `begin` has returned. */
static void task_wait_or_end(Task *task, json_t *response)
{
    if (task->request)
        watch(task->session, hutch_request_fd(task->request), true);
    else if (!task->listens)
        task_end(task, response);
}

static Task *find_task(const Session *session, const json_t *id)
{
    vec_each (task, &session->tasks)
        if (json_equal((*task)->id, id))
            return *task;
    return NULL;
}

/* News from the gateway */

static void announce_change(const Session *session)
{
    if (session->follows_tools)
        send_message(session, NULL, rpc_notification(TOOLS_CHANGED, NULL), false);
    vec_each (task, &session->tasks)
        if ((*task)->follows_tools)
            task_notify(*task, TOOLS_CHANGED, subscription_tag(*task));
}

static void on_gateway_event(void *state, json_t *event, const Error *problem UNUSED,
                             const Buf *line UNUSED)
{
    Session *session = state;
    const json_t *failure = json_object_get(event, "failure");
    if (!failure) {
        announce_change(session);
    } else if (session->transport.warn) {
        Error err;
        json_to_error(failure, &err);
        session->transport.warn(session->transport.state, &err);
    }
}

/* This neither starts a workspace nor keeps one in use, so it is tried again after each request. */
void session_follow(Session *session)
{
    if (session->events >= 0)
        return;
    Error ignored;
    session->events = gateway_watch(session->setup.workspace, &ignored);
    if (session->events >= 0) {
        watch(session, session->events, true);
        if (session->events_missed)
            announce_change(session);
    }
    session->events_missed = session->events < 0;
}

static void stop_following(Session *session)
{
    if (session->events >= 0)
        watch(session, session->events, false);
    close_fd(&session->events);
    lines_clear(&session->event_lines);
    session->events_missed = true;
}

static void read_events(Session *session)
{
    char data[4096];
    ssize_t count = read(session->events, data, sizeof data);
    if (count > 0)
        lines_feed(&session->event_lines, data, (size_t)count);
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        stop_following(session);
}

/* Requests */

static json_t *refuse_version(const json_t *id, const json_t *requested)
{
    json_t *response = rpc_error(id, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
    json_object_set_new(
        json_object_get(response, "error"), "data",
        json_pack("{so sO}", "supported", revision_names(true), "requested", requested));
    return response;
}

/* Sets the task's revision, or returns the refusal. */
static json_t *choose_revision(Task *task, const json_t *meta)
{
    const json_t *version = json_object_get(meta, META_VERSION);
    if (!version) {
        task->revision = task->session->setup.revision;
        if (!task->revision && (!task->method || task->method->early))
            task->revision = revision_newest(false);
        if (task->revision && !(task->revision->traits & REVISION_STATELESS))
            return NULL;
        return rpc_error(task->id, RPC_INVALID_PARAMS,
                         "Send initialize first, or put " META_VERSION " in _meta");
    }
    if (!json_is_string(version))
        return rpc_error(task->id, RPC_INVALID_PARAMS, META_VERSION " must be a string");
    task->revision = revision_find(version, true);
    if (!task->revision)
        return refuse_version(task->id, version);
    if (!json_is_object(json_object_get(meta, META_CAPABILITIES)))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "_meta lacks the object " META_CAPABILITIES);
    return NULL;
}

/* Returns the response, or NULL if the task goes on. */
static json_t *task_begin(Task *task, const json_t *message)
{
    const json_t *params = json_object_get(message, "params");
    if (params && !json_is_object(params) && !json_is_null(params))
        return rpc_error(task->id, RPC_INVALID_PARAMS, "params must be an object");
    const json_t *meta = json_object_get(params, "_meta");
    task->method = method_find(json_object_get(message, "method"));
    json_t *refusal = choose_revision(task, meta);
    if (refusal || !task->revision)
        return refusal;

    bool stateless = task->revision->traits & REVISION_STATELESS;
    if (!task->method || !(stateless ? task->method->stateless : task->method->stateful))
        return rpc_error(task->id, RPC_NO_METHOD, "Method not found: %.200s",
                         json_get_text(message, "method"));
    if (task->session->tasks.count > SESSION_MAX_REQUESTS && !task->method->early)
        return rpc_error(task->id, RPC_INTERNAL_ERROR,
                         "%d requests are in progress already; wait for one, or cancel it",
                         SESSION_MAX_REQUESTS);
    json_t *token = json_object_get(meta, "progressToken");
    task->progress_token = rpc_is_id(token) ? json_incref(token) : NULL;
    if (same(task->method->name, "initialize"))
        elicit_begin(task->session, json_object_get(params, "capabilities"));
    return task->method->begin(task, params);
}

/* Returns the refusal of a request that got no task. */
static json_t *accept_request(Session *session, Exchange *exchange, const json_t *message)
{
    json_t *id = json_object_get(message, "id");
    if (!rpc_is_id(id))
        return rpc_error(NULL, RPC_INVALID_REQUEST, "id must be a string or an integer");
    if (find_task(session, id))
        return rpc_error(id, RPC_INVALID_REQUEST, "A request with this id is still in progress");
    Task *task = calloc(1, sizeof *task);
    if (!task || !vec_push(&session->tasks, task)) {
        free(task);
        return rpc_error(id, RPC_INTERNAL_ERROR, "out of memory");
    }
    *task = (Task){.session = session, .exchange = exchange, .id = json_incref(id)};
    exchange->users++;

    task_wait_or_end(task, task_begin(task, message));
    return NULL;
}

static void accept_notification(Session *session, const json_t *message)
{
    if (!rpc_text_is(json_object_get(message, "method"), "notifications/cancelled"))
        return;
    const json_t *params = json_object_get(message, "params");
    Task *task = find_task(session, json_object_get(params, "requestId"));
    if (task)
        task_end(task, NULL);
}

/* Returns a refusal, or NULL. */
static json_t *accept_message(Session *session, Exchange *exchange, const json_t *message)
{
    const json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");
    /* To answer a stray response could start a loop. */
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error"))) {
        elicit_receive(session, message);
        return NULL;
    }
    if (!rpc_text_is(json_object_get(message, "jsonrpc"), "2.0") || !json_is_string(method))
        return rpc_error(id, RPC_INVALID_REQUEST,
                         "A message is an object with \"jsonrpc\": \"2.0\" and a method");
    if (id)
        return accept_request(session, exchange, message);
    accept_notification(session, message);
    return NULL;
}

static json_t *accept_batch(Session *session, Exchange *exchange, const json_t *batch)
{
    const Revision *revision = session->setup.revision;
    if (!revision || !(revision->traits & REVISION_BATCHES))
        return rpc_error(NULL, RPC_INVALID_REQUEST,
                         "This protocol version has no batches; send each message by itself");
    if (json_array_size(batch) == 0 || json_array_size(batch) > SESSION_MAX_REQUESTS)
        return rpc_error(NULL, RPC_INVALID_REQUEST, "A batch has 1 to %d messages",
                         SESSION_MAX_REQUESTS);
    exchange->is_batch = true;
    for (size_t index = 0; index < json_array_size(batch); index++)
        json_array_append_new(exchange->responses,
                              accept_message(session, exchange, json_array_get(batch, index)));
    return NULL;
}

void session_receive(Session *session, const json_t *message, void *origin)
{
    Exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        const json_t *id = json_object_get(message, "id");
        send_message(session, origin, rpc_error(id, RPC_INTERNAL_ERROR, "out of memory"), true);
        return;
    }
    *exchange = (Exchange){.origin = origin, .responses = json_array(), .users = 1};
    json_t *refusal = json_is_array(message) ? accept_batch(session, exchange, message)
                                             : accept_message(session, exchange, message);
    json_array_append_new(exchange->responses, refusal);
    exchange_leave(session, exchange);
}

static void task_advance(Task *task)
{
    Error err;
    AUTO_JSON json_t *value = NULL;
    int got = request_wait(task->request, 0, &value, &err);
    if (got == HUTCH_PROGRESS) {
        task_report_progress(task, value);
    } else if (got != HUTCH_AGAIN) {
        Session *session = task->session;
        task_end(task, task->method->finish(task, got == 0 ? value : NULL, &err));
        session_follow(session);
    }
}

void session_ready(Session *session, int fd)
{
    if (fd == session->events) {
        read_events(session);
        return;
    }
    vec_each (task, &session->tasks) {
        if ((*task)->request && hutch_request_fd((*task)->request) == fd) {
            task_advance(*task);
            return;
        }
    }
}

/* The beginning and the end. Ending a task moves the later ones, so these go backwards. */

Session *session_new(const SessionSetup *setup, const Transport *transport)
{
    Session *session = malloc(sizeof *session);
    if (!session)
        return NULL;
    *session = (Session){
        .setup = *setup,
        .transport = *transport,
        .events = -1,
        .event_lines = {.receive = on_gateway_event, .receiver = session, .limit = RPC_MAX_SIZE},
    };
    session_follow(session);
    return session;
}

void session_wind_down(Session *session)
{
    for (size_t index = session->tasks.count; index-- > 0;) {
        Task *task = session->tasks.items[index];
        task->cancelled = true;
        if (task->listens)
            task_end(task, task_result(task, subscription_tag(task)));
        else
            hutch_request_cancel(task->request);
    }
}

bool session_is_busy(const Session *session)
{
    vec_each (task, &session->tasks)
        if ((*task)->request)
            return true;
    return false;
}

void session_free(Session *session)
{
    if (!session)
        return;
    for (size_t index = session->tasks.count; index-- > 0;)
        task_end(session->tasks.items[index], NULL);
    stop_following(session);
    elicit_end(session);
    vec_free(&session->tasks);
    free(session);
}
