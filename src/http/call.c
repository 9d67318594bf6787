#include <event2/buffer.h>

#include "base/clock.h"
#include "http/exchange.h"
#include "http/pool.h"
#include "http/problem.h"

HttpCall *api_call_new(Site *site, struct evhttp_request *request)
{
    HttpCall *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (HttpCall){.site = site,
                       .request = request,
                       .start_us = now_us(),
                       .caught_up = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&call->query);
    TAILQ_INIT(&call->headers);
    return call;
}

void api_call_free(HttpCall *call)
{
    evhttp_clear_headers(&call->query);
    evhttp_clear_headers(&call->headers);
    pthread_cond_destroy(&call->caught_up);
    arena_free(&call->arena);
    buf_free(&call->out);
    free(call);
}

Site *call_site(const HttpCall *call)
{
    return call->site;
}

/* The request */

static bool takes_parameter(const HttpRoute *route, const char *name)
{
    for (size_t i = 0; i < COUNT(route->query); i++)
        if (route->query[i] && same(route->query[i], name))
            return true;
    return false;
}

/* A misspelt "path" must not turn a request about one file into one about all. */
static int take_query(HttpCall *call, const char *query, Error *err)
{
    if (evhttp_parse_query_str(query, &call->query) < 0)
        return fail(err, "bad_request", "the query is not of the form NAME=VALUE&NAME=VALUE");
    const struct evkeyval *pair;
    TAILQ_FOREACH(pair, &call->query, next)
    {
        if (!takes_parameter(call->route, pair->key))
            return fail(err, "bad_request", "this route has no parameter \"%.60s\"", pair->key);
        if (call_query(call, pair->key) != pair->value)
            return fail(err, "bad_request", "the parameter %s is given twice", pair->key);
    }
    return 0;
}

int call_take_route(HttpCall *call, const HttpRoute *route, Error *err)
{
    call->route = route;
    if (strstr(evhttp_request_get_uri(call->request), "%00"))
        return fail(err, "bad_request", "the URL holds a NUL");
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    return query && !route->is_public ? take_query(call, query, err) : 0;
}

const char *call_part(HttpCall *call, const char *name)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(call->request));
    size_t length;
    const char *part = http_route_part(call->route, path, name, &length);
    if (!part)
        return NULL;
    AUTO_FREE char *text = evhttp_uridecode(arena_slice(&call->arena, part, length), 0, NULL);
    return arena_copy(&call->arena, text ?: "");
}

const char *call_query(const HttpCall *call, const char *name)
{
    return evhttp_find_header(&call->query, name);
}

const char *call_header(const HttpCall *call, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(call->request), name);
}

const char *call_body(HttpCall *call, size_t *size)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    if (!call->body) {
        call->body_size = evbuffer_get_length(input);
        if (evbuffer_add(input, "", 1) == 0)
            call->body = (const char *)evbuffer_pullup(input, -1);
    }
    *size = call->body_size;
    return call->body;
}

/* The reply */

void call_add_header(HttpCall *call, const char *name, const char *value)
{
    evhttp_add_header(&call->headers, name, value);
}

int call_reply(HttpCall *call, int status, const char *type, Buf *body, Error *err)
{
    if (body && body->failed)
        return fail_memory(err);
    call->status = status;
    call->type = type;
    buf_free(&call->out);
    if (body) {
        call->out = *body;
        *body = (Buf){0};
    }
    return 0;
}

int call_reply_nothing(HttpCall *call)
{
    call->status = 204;
    return 0;
}

int call_reply_json(HttpCall *call, int status, json_t *value, Error *err)
{
    if (!value)
        return fail_memory(err);
    AUTO_BUF Buf text = {0};
    json_add(&text, value, false);
    buf_putc(&text, '\n');
    json_decref(value);
    return call_reply(call, status, TYPE_JSON, &text, err);
}

void call_refuse(HttpCall *call, const Error *err)
{
    call->status = problem_status(err);
    call->type = TYPE_JSON;
    buf_free(&call->out);
    problem_add_body(&call->out, err);
    if (call->status == 401) {
        call_add_header(call, "WWW-Authenticate", CHALLENGE_BEARER);
        call_add_header(call, "WWW-Authenticate", CHALLENGE_BASIC);
    }
    if (call->status == 504)
        call_add_header(call, "Retry-After", "1");
}

void call_run(HttpCall *call)
{
    Error err;
    if (call->route->handle(call, &err) == 0)
        return;
    if (call->is_stream)
        call->is_broken = true;
    else
        call_refuse(call, &err);
}
