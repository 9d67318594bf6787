#include "http/dispatch.h"

#include "http/form.h"
#include "http/head.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/tunnel.h"

enum {
    /* For each connection: a request's head, and then a piece of its body or of its reply. */
    CONNECTION_MEMORY = 64 * KIB,
    /* Connections that have been dropped and are not closed yet. */
    CLOSING_CONNECTIONS = 16,
    /* All bodies in memory together may be as large as this many of the largest. */
    BODIES_AT_ONCE = 32,
};

/* The reply */

/* Returns how much is there to send, 0 if the worker has yet to make more, or how it has ended. */
static ssize_t refill(HttpCall *call)
{
    HOLDING(&call->site->lock);
    if (call->is_abandoned)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    client_note_progress(call->client);
    if (call->sent == call->sending.size) {
        Buf spent = call->sending;
        buf_resize(&spent, call->sent = 0);
        call->sending = call->out;
        call->out = spent;
        pthread_cond_signal(&call->moved);
    }
    if (call->sending.size == 0 && call->stage == CALL_DONE)
        return call->is_broken ? MHD_CONTENT_READER_END_WITH_ERROR
                               : MHD_CONTENT_READER_END_OF_STREAM;
    if (call->sending.size == 0)
        client_suspend(call->client);
    return (ssize_t)(call->sending.size - call->sent);
}

/*
 * When a connection that it has just resumed ends with an error from us, libmicrohttpd 0.9.75 may
 * never look at it again, and so never closes it. A write that fails takes it down another path.
 */
static ssize_t break_off(HttpCall *call, char *into)
{
    client_stop_sending(call->client);
    *into = '\0';
    return 1;
}

static ssize_t on_room(void *context, uint64_t position UNUSED, char *into, size_t room)
{
    HttpCall *call = context;
    ssize_t ready = refill(call);
    if (ready == MHD_CONTENT_READER_END_WITH_ERROR)
        return break_off(call, into);
    if (ready <= 0)
        return ready;
    size_t size = MIN((size_t)ready, room);
    memcpy(into, call->sending.data + call->sent, size);
    call->sent += size;
    return (ssize_t)size;
}

/* A small body goes out with the head. A large one goes in pieces, each of which is progress. */
static struct MHD_Response *make_response(HttpCall *call)
{
    if (call->status == MHD_HTTP_SWITCHING_PROTOCOLS)
        return tunnel_response(call);
    if (!call->is_stream && call->out.size <= CONNECTION_MEMORY)
        return MHD_create_response_from_buffer(call->out.size, call->out.data,
                                               MHD_RESPMEM_PERSISTENT);
    return MHD_create_response_from_callback(call->is_stream ? MHD_SIZE_UNKNOWN : call->out.size,
                                             CONNECTION_MEMORY, on_room, call, NULL);
}

/* Not under the lock, which on_room takes while libmicrohttpd holds that of the response. */
static enum MHD_Result send_reply(HttpCall *call, struct MHD_Connection *connection)
{
    struct MHD_Response *response = make_response(call);
    if (!response)
        return MHD_NO;
    vec_each (header, &call->reply_headers)
        MHD_add_response_header(response, header->name, header->value);
    if (call->type)
        MHD_add_response_header(response, "Content-Type", call->type);
    if (call->type || call->api != API_E2B_PORT) {
        MHD_add_response_header(response, "Cache-Control", "no-store");
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    }
    if (clients_are_draining(call->site->clients) && call->status != MHD_HTTP_SWITCHING_PROTOCOLS)
        MHD_add_response_header(response, "Connection", "close");
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)call->status, response);
    MHD_destroy_response(response);
    return result;
}

/* The request */

static void refuse(HttpCall *call, const Error *err)
{
    call_refuse(call, err);
    call->stage = CALL_DONE;
}

static int reserve_memory(HttpCall *call, uint64_t size, Error *err)
{
    Site *site = call->site;
    size = call->route->streams_body ? MIN(size, 2 * MAX_BACKLOG) : size;
    if (site->bodies + size > BODIES_AT_ONCE * site->settings.max_body) {
        fail(err, "busy", "the bodies of other requests take up all the memory allowed for them");
        return with_fix(err, "try again later");
    }
    site->bodies += call->share = size;
    return 0;
}

/* A failure is answered at once, without reading the body, and so ends the connection. */
static int begin(HttpCall *call, struct MHD_Connection *connection, Error *err)
{
    bool has_token = head_identify(call);
    pthread_mutex_lock(&call->site->lock);
    int begun = client_begin(client_of(connection), call, has_token, err);
    pthread_mutex_unlock(&call->site->lock);
    uint64_t body_size = 0;
    if (begun < 0 || head_check_sizes(call, connection, has_token, &body_size, err) < 0)
        return -1;
    int routed = head_route(call, has_token, err);
    if (routed > 0 && call->route->lane != LANE_NONE)
        return reserve_memory(call, body_size, err) ?: form_begin(call, connection, err);
    if (routed > 0)
        call_run(call);
    else if (routed < 0)
        call_refuse(call, err);
    HOLDING(&call->site->lock);
    call->stage = CALL_DONE;
    return 0;
}

static enum MHD_Result take_head(HttpCall *call, struct MHD_Connection *connection)
{
    Error err;
    if (begin(call, connection, &err) == 0)
        return MHD_YES;
    pthread_mutex_lock(&call->site->lock);
    refuse(call, &err);
    pthread_mutex_unlock(&call->site->lock);
    return send_reply(call, connection);
}

static void submit(HttpCall *call)
{
    Error err;
    if (client_has_left(call->client))
        call->is_abandoned = true;
    else if (check_body_size(call->site, call->received, &err) < 0 ||
             pool_submit(call->site->pool, call, &err) < 0)
        refuse(call, &err);
}

/*
 * libmicrohttpd cannot answer in the middle of a body. So one that is not wanted any more is
 * dropped as it comes, and one that is too large must end before the client's time does.
 */
static void take_body(HttpCall *call, const char *data, size_t size)
{
    call->received += size;
    bool is_too_large = call->received > call->site->settings.max_body;
    if (!is_too_large)
        client_note_progress(call->client);
    if (call->stage == CALL_DONE)
        return;
    if (!is_too_large && call->form)
        form_take(call, data, size);
    else if (!is_too_large)
        buf_add(&call->in, data, size);
    /* A file is gathered into large pieces. What somebody types is wanted at once. */
    size_t enough = call->route->lane == LANE_STREAMS ? 1 : MAX_BACKLOG / 2;
    if (!is_too_large && (!call->route->streams_body || call->in.size < enough))
        return;
    if (call->stage == CALL_NEW)
        submit(call);
    pthread_cond_signal(&call->moved);
    if (call->in.size >= MAX_BACKLOG && call->stage != CALL_DONE && !call->is_abandoned)
        client_suspend(call->client);
}

/* Returns 1 if the reply can begin, 0 if the connection waits for that, and -1 if nobody does. */
static int await_reply(HttpCall *call)
{
    HOLDING(&call->site->lock);
    if (!call->has_whole_body) {
        form_end(call);
        call->has_whole_body = true;
        call->start_us = now_us();
        pthread_cond_signal(&call->moved);
    }
    if (call->stage == CALL_NEW)
        submit(call);
    if (call->is_abandoned)
        return -1;
    if (call->stage == CALL_DONE || call->is_stream)
        return 1;
    client_suspend(call->client);
    return 0;
}

/* Called for the head, each piece of the body, its end, and then whenever it is resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version UNUSED, const char *data,
                                  size_t *size, void **state)
{
    Site *site = context;
    HttpCall *call = *state;
    if (!call) {
        *state = client_of(connection) ? head_copy(site, connection, method, url) : NULL;
        return *state ? take_head(*state, connection) : MHD_NO;
    }
    if (*size == 0) {
        int ready = await_reply(call);
        return ready > 0 ? send_reply(call, connection) : ready == 0 ? MHD_YES : MHD_NO;
    }
    HOLDING(&site->lock);
    if (call->is_abandoned)
        return MHD_NO;
    take_body(call, data, *size);
    *size = 0;
    return MHD_YES;
}

/* Returns whether the client has had its answer. */
static bool end_request(HttpCall *call, enum MHD_RequestTerminationCode code)
{
    HOLDING(&call->site->lock);
    client_end(call->client);
    form_end(call);
    return !call->is_abandoned && (code == MHD_REQUEST_TERMINATED_COMPLETED_OK || call->is_broken);
}

static void on_request_end(void *context, struct MHD_Connection *connection UNUSED, void **state,
                           enum MHD_RequestTerminationCode code)
{
    Site *site = context;
    HttpCall *call = TAKE(*state);
    if (!call)
        return;
    bool was_answered = call->is_upgraded || end_request(call, code);
    metrics_count_request(site->metrics, call->route,
                          was_answered ? call->status : STATUS_CLIENT_LEFT,
                          now_us() - call->start_us);
    api_call_release(call);
}

/* A path is matched as it was sent, so that "%2F" is no slash. */
static size_t leave_escaped(void *context UNUSED, struct MHD_Connection *connection UNUSED,
                            char *text)
{
    return strlen(text);
}

struct MHD_Daemon *dispatch_start(Site *site, int socket)
{
    unsigned most =
        (unsigned)site->settings.max_connections + SPARE_CONNECTIONS + CLOSING_CONNECTIONS;
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE,
        0, NULL, NULL, on_request, site,
        MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_CONNECTION_LIMIT, most,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, clients_on_connection, site->clients,
        MHD_OPTION_URI_LOG_CALLBACK, clients_on_request_line, site->clients,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, site,
        MHD_OPTION_END);
    /* clang-format on */
}
