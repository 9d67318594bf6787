#include <strings.h>

#include "http/clients.h"
#include "http/problem.h"
#include "policy/quantity.h"

HttpCall *api_call_new(Site *site)
{
    HttpCall *call = malloc(sizeof *call);
    if (call)
        *call = (HttpCall){
            .site = site, .holders = 1, .start_us = now_us(), .moved = PTHREAD_COND_INITIALIZER};
    return call;
}

void api_call_release(HttpCall *call)
{
    if (--call->holders > 0)
        return;
    call->site->bodies -= call->share;
    pthread_cond_destroy(&call->moved);
    vec_free(&call->headers);
    vec_free(&call->query);
    vec_free(&call->reply_headers);
    arena_free(&call->arena);
    buf_free(&call->in);
    buf_free(&call->out);
    buf_free(&call->sending);
    free(call);
}

Site *call_site(const HttpCall *call)
{
    return call->site;
}

const HttpRoute *call_route(const HttpCall *call)
{
    return call->route;
}

const E2bAddress *call_address(const HttpCall *call)
{
    return &call->address;
}

/* The request */

const char *call_part(HttpCall *call, const char *name)
{
    size_t length;
    const char *part = http_route_part(call->route, call->path, name, &length);
    if (!part)
        return NULL;
    const char *text = arena_slice(&call->arena, part, length);
    if (*text)
        MHD_http_unescape((char *)text);
    return text;
}

static const char *find_field(const HttpFields *fields, const char *name)
{
    vec_each (field, fields)
        if (strcasecmp(field->name, name) == 0)
            return field->value;
    return NULL;
}

const char *call_query(const HttpCall *call, const char *name)
{
    return find_field(&call->query, name);
}

const char *call_header(const HttpCall *call, const char *name)
{
    return find_field(&call->headers, name);
}

const HttpFields *call_headers(const HttpCall *call)
{
    return &call->headers;
}

const char *call_method(const HttpCall *call)
{
    return call->method;
}

const char *call_target(HttpCall *call)
{
    return arena_printf(&call->arena, "%s%s", call->path, call->raw_query);
}

const char *call_body(HttpCall *call, size_t *size)
{
    *size = call->in.size;
    return buf_text(&call->in);
}

int check_body_size(const Site *site, uint64_t size, Error *err)
{
    if (size <= site->settings.max_body)
        return 0;
    fail(err, "too_large", "a request's body may have at most %s",
         size_text(site->settings.max_body).text);
    return with_fix(err, "start the server with a larger --max-body");
}

ssize_t call_read(HttpCall *call, Buf *piece, Error *err)
{
    HOLDING(&call->site->lock);
    for (;; pthread_cond_wait(&call->moved, &call->site->lock)) {
        if (check_body_size(call->site, call->received, err) < 0)
            return -1;
        if (call->in.failed)
            return fail_memory(err);
        if (call->has_bad_form)
            return fail(err, "request", "the body is not multipart/form-data, or is cut short");
        if (call->is_cancelled)
            return fail_cancelled(err);
        if (call->in.size > 0 || call->has_whole_body)
            break;
    }
    Buf spent = *piece;
    buf_resize(&spent, 0);
    *piece = call->in;
    call->in = spent;
    if (!call->has_whole_body)
        client_resume(call->client);
    return (ssize_t)piece->size;
}

/* The reply */

void call_add_header(HttpCall *call, const char *name, const char *value)
{
    vec_push(&call->reply_headers,
             (HttpField){arena_copy(&call->arena, name), arena_copy(&call->arena, value)});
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

void call_begin_foreign(HttpCall *call, int status)
{
    HOLDING(&call->site->lock);
    call->status = status;
    call->is_stream = true;
    client_resume(call->client);
}

void call_begin_stream(HttpCall *call, const char *type)
{
    call->type = type;
    call_begin_foreign(call, 200);
}

int call_stream(HttpCall *call, const void *data, size_t size, Error *err)
{
    HOLDING(&call->site->lock);
    while (call->out.size >= MAX_BACKLOG && !call->is_abandoned)
        pthread_cond_wait(&call->moved, &call->site->lock);
    if (call->is_abandoned)
        return fail_cancelled(err);
    buf_add(&call->out, data, size);
    client_resume(call->client);
    return call->out.failed ? fail_memory(err) : 0;
}

/* A reply that is small enough to wait whole keeps its Content-Length, and frees its worker. */
static bool flush_json(void *context, Buf *text)
{
    HttpCall *call = context;
    if (!call->is_stream && text->size < MIB)
        return true;
    if (!call->is_stream)
        call_begin_stream(call, TYPE_JSON);
    Error ignored;
    bool is_sent = call_stream(call, text->data, text->size, &ignored) == 0;
    buf_resize(text, 0);
    return is_sent;
}

JsonWriter call_json_writer(HttpCall *call)
{
    return (JsonWriter){.flush = flush_json, .context = call};
}

int call_reply_written(HttpCall *call, JsonWriter *writer, Error *err)
{
    buf_putc(&writer->text, '\n');
    if (!call->is_stream)
        return call_reply(call, 200, TYPE_JSON, &writer->text, err);
    return !writer->text.failed && flush_json(call, &writer->text) ? 0 : fail_memory(err);
}

void call_refuse(HttpCall *call, const Error *err)
{
    Error ignored;
    call->status = problem_status(err);
    if (call->api == API_OWN)
        call_reply_json(call, call->status, json_pack("{so}", "error", json_from_error(err)),
                        &ignored);
    else
        e2b_refuse(call, call->api, err);
    if (call->status == 401) { /* clients that take only a URL wait for the second challenge */
        call_add_header(call, "WWW-Authenticate", "Bearer realm=\"hutch\"");
        call_add_header(call, "WWW-Authenticate", "Basic realm=\"hutch\"");
    }
    if (call->status == 504)
        call_add_header(call, "Retry-After", "1");
}

void call_run(HttpCall *call)
{
    Error err;
    /* A streamed body is still coming, and call_read checks it. */
    bool lacks_body = !call->route->streams_body && call->in.failed;
    if ((lacks_body ? fail_memory(&err) : call->route->handle(call, &err)) == 0)
        return;
    if (!call->is_stream) {
        call_refuse(call, &err);
        return;
    }
    if (call->api == API_E2B_ENVD && e2b_end_stream(call, &err))
        return;
    HOLDING(&call->site->lock);
    call->is_broken = true;
}
