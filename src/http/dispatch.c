#include "http/dispatch.h"

#include <strings.h>

#include <event2/buffer.h>
#include <event2/http_struct.h>

#include "base/clock.h"
#include "http/access.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/problem.h"

static const char *method_of(const HttpCall *call)
{
    switch (evhttp_request_get_command(call->request)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    case EVHTTP_REQ_OPTIONS:
        return "OPTIONS";
    case EVHTTP_REQ_HEAD:
        return "HEAD";
    default:
        return "";
    }
}

/* Replies */

static void release(const void *data, size_t size UNUSED, void *context UNUSED)
{
    free((void *)data);
}

/* Hands the bytes to libevent without copying them. */
static bool move_into(struct evbuffer *buffer, Buf *data)
{
    if (data->size == 0)
        return true;
    if (evbuffer_add_reference(buffer, data->data, data->size, release, NULL) < 0)
        return false;
    *data = (Buf){0};
    return true;
}

static void put_headers(HttpCall *call, const Clients *clients)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(call->request);
    const struct evkeyval *header;
    TAILQ_FOREACH(header, &call->headers, next)
    evhttp_add_header(headers, header->key, header->value);
    if (call->type)
        evhttp_add_header(headers, "Content-Type", call->type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    /* With another method, libevent leaves a body unread and takes it for the next request. */
    bool is_read = evhttp_request_get_command(call->request) &
                   (EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                    EVHTTP_REQ_PATCH | EVHTTP_REQ_OPTIONS);
    if (!is_read || clients_are_draining(clients))
        evhttp_add_header(headers, "Connection", "close");
}

static void on_caught_up(struct evhttp_connection *connection UNUSED, void *context)
{
    HttpCall *call = context;
    pool_caught_up(call->site->pool, call);
}

static void send_piece(HttpCall *call, const Clients *clients, Buf *data)
{
    if (!call->is_head_sent) {
        /* HTTP/1.0 has no chunks, and to keep the connection libevent would declare no body. */
        if (call->request->minor == 0)
            evhttp_remove_header(evhttp_request_get_input_headers(call->request), "Connection");
        put_headers(call, clients);
        evhttp_send_reply_start(call->request, call->status, NULL);
        call->is_head_sent = true;
    }
    struct evbuffer *piece = evhttp_request_get_output_buffer(call->request);
    if (move_into(piece, data))
        evhttp_send_reply_chunk_with_cb(call->request, piece, on_caught_up, call);
    else
        client_close(call->client);
}

/* `body` is NULL at the end of a stream. This also frees a request whose client has gone. */
static void finish(HttpCall *call, const Clients *clients, Buf *body)
{
    int status = call->client ? call->status : STATUS_CLIENT_LEFT;
    metrics_count_request(call->site->metrics, call->route, status, now_us() - call->start_us);
    bool has_body = body && !same(method_of(call), "HEAD");
    bool is_whole = !call->is_broken &&
                    (!has_body || move_into(evhttp_request_get_output_buffer(call->request), body));
    if (call->client && !is_whole)
        client_close(call->client);
    if (call->client)
        client_let_go(call->client);
    if (body) {
        put_headers(call, clients);
        evhttp_send_reply(call->request, call->status, status_phrase(call->status), NULL);
    } else {
        evhttp_send_reply_end(call->request);
    }
    api_call_free(call);
}

void dispatch_news(Site *site, const Clients *clients)
{
    for (News news; pool_take_news(site->pool, &news); buf_free(&news.out)) {
        if (news.is_stream && news.call->client)
            send_piece(news.call, clients, &news.out);
        if (news.is_done)
            finish(news.call, clients, news.is_stream ? NULL : &news.out);
    }
}

/* Requests */

static size_t count_headers(const HttpCall *call, const char *name)
{
    size_t count = 0;
    const struct evkeyval *header;
    TAILQ_FOREACH(header, evhttp_request_get_input_headers(call->request), next)
    count += strcasecmp(header->key, name) == 0;
    return count;
}

static int check_sender(HttpCall *call, Error *err)
{
    if (count_headers(call, "Host") != 1 || count_headers(call, "Origin") > 1)
        return fail(err, "bad_request", "a request has one Host header, and at most one Origin");
    const char *host = call_header(call, "Host");
    const char *origin = call_header(call, "Origin");
    const char *in_url = evhttp_uri_get_host(evhttp_request_get_evhttp_uri(call->request));
    if (access_check_host(call->site, host, err) < 0 ||
        (in_url && access_check_host(call->site, in_url, err) < 0) ||
        access_check_origin(call->site, origin, host, err) < 0)
        return -1;
    if (access_names_origin(call->site, origin)) {
        call_add_header(call, "Access-Control-Allow-Origin", origin);
        call_add_header(call, "Access-Control-Expose-Headers", "*");
    }
    return 0;
}

/* A browser asks first, without the token, whether a page of another origin may call. */
static bool answer_preflight(HttpCall *call)
{
    if (!same(method_of(call), "OPTIONS") || !call_header(call, "Access-Control-Request-Method") ||
        !access_names_origin(call->site, call_header(call, "Origin")))
        return false;
    call_add_header(call, "Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
    call_add_header(call, "Access-Control-Allow-Headers", "Authorization, *");
    call->status = 204;
    return true;
}

static int refuse_unrouted(HttpCall *call, const char *path, Error *err)
{
    AUTO_BUF Buf allowed = {0};
    for (const HttpRoute *route = http_routes; route < http_routes + http_route_count; route++)
        if (http_route_matches(route, path))
            buf_printf(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
    if (allowed.size == 0) {
        fail(err, "no_route", "there is no route %.200s", path);
        return with_fix(err, "GET /openapi.json lists the routes");
    }
    call_add_header(call, "Allow", buf_text(&allowed));
    return fail(err, "method", "this route takes only %s", buf_text(&allowed));
}

static int find_route(HttpCall *call, Error *err)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(call->request)) ?: "";
    const char *method = method_of(call);
    const HttpRoute *found = NULL;
    for (size_t i = 0; i < http_route_count && !found; i++)
        if (same(http_routes[i].method, method) && http_route_matches(&http_routes[i], path))
            found = &http_routes[i];
    if (!(found && found->is_public) &&
        !token_is_in(&call->site->token, call_header(call, "Authorization")))
        return fail_unauthorized(err);
    return found ? call_take_route(call, found, err) : refuse_unrouted(call, path, err);
}

/* Returns 1 if a worker will answer, and 0 if the answer is there. */
static int begin(HttpCall *call, Error *err)
{
    if (check_sender(call, err) < 0)
        return -1;
    if (answer_preflight(call))
        return 0;
    if (find_route(call, err) < 0)
        return -1;
    if (call->route->lane == LANE_NONE)
        return call->route->handle(call, err);
    return pool_submit(call->site->pool, call, err) < 0 ? -1 : 1;
}

void dispatch_request(Site *site, Clients *clients, struct evhttp_request *request)
{
    HttpCall *call = api_call_new(site, request);
    if (!call) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    client_begin(clients, call);
    Error err;
    int outcome = begin(call, &err);
    if (outcome > 0)
        return;
    if (outcome < 0)
        call_refuse(call, &err);
    call->is_done = true;
    finish(call, clients, &call->out);
}
