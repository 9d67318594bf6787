#include "http/head.h"

#include <strings.h>

#include "http/access.h"
#include "http/clients.h"
#include "policy/quantity.h"

enum {
    MAX_HEAD_SIZE = 16 * KIB,
};

static enum MHD_Result copy_field(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    HttpCall *call = context;
    size_t length = value ? strlen(value) : 0;
    while (kind == MHD_HEADER_KIND && length > 0 && strchr(" \t", value[length - 1]))
        length--;
    vec_push(kind == MHD_HEADER_KIND ? &call->headers : &call->query,
             (HttpField){arena_copy(&call->arena, name),
                         value ? arena_slice(&call->arena, value, length) : NULL});
    return MHD_YES;
}

HttpCall *head_copy(Site *site, struct MHD_Connection *connection, const char *method,
                    const char *url)
{
    HttpCall *call = api_call_new(site);
    if (!call)
        return NULL;
    call->method = arena_copy(&call->arena, method);
    call->path = arena_copy(&call->arena, url);
    call->raw_query = arena_copy(&call->arena, client_raw_query(client_of(connection)));
    MHD_get_connection_values(connection, MHD_HEADER_KIND, copy_field, call);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, copy_field, call);
    if (!call->arena.failed && !call->headers.failed && !call->query.failed)
        return call;
    api_call_release(call);
    return NULL;
}

bool head_identify(HttpCall *call)
{
    call->api = e2b_identify(call, call->path, &call->address);
    return token_is_in(&call->site->token, call_header(call, "Authorization")) ||
           (call->api != API_OWN && e2b_has_token(call, call->api, call->path, &call->address));
}

static size_t count_headers(const HttpCall *call, const char *name)
{
    size_t count = 0;
    vec_each (header, &call->headers)
        count += strcasecmp(header->name, name) == 0;
    return count;
}

/* A proxy in front of us might find another end of the body, and so another next request. */
static int check_framing(const HttpCall *call, Error *err)
{
    vec_each (header, &call->headers)
        if (strpbrk(header->name, " \t\r"))
            return fail(err, "bad_request", "the name of a header holds white space");
    const char *coding = call_header(call, "Transfer-Encoding");
    if (count_headers(call, "Content-Length") + count_headers(call, "Transfer-Encoding") > 1 ||
        (coding && strcasecmp(coding, "chunked") != 0))
        return fail(err, "bad_request", "a body has one Content-Length, or else is chunked");
    return 0;
}

int head_check_sizes(const HttpCall *call, struct MHD_Connection *connection, bool has_token,
                     uint64_t *body_size, Error *err)
{
    if (MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        MAX_HEAD_SIZE)
        return fail(err, "head_too_large", "a request's URL and headers may have at most %s",
                    size_text(MAX_HEAD_SIZE).text);
    if (check_framing(call, err) < 0)
        return -1;
    *body_size = call_header(call, "Transfer-Encoding")
                     ? call->site->settings.max_body
                     : strtoull(call_header(call, "Content-Length") ?: "0", NULL, 10);
    if (*body_size > 0 && !has_token)
        return fail_unauthorized(err);
    return check_body_size(call->site, *body_size, err);
}

/* As for a proxy, the URL may begin with a scheme and a host. Those are taken off the path. */
static int check_host_in_url(HttpCall *call, Error *err)
{
    const char *host = strstr(call->path, "://");
    if (*call->path == '/' || !host)
        return 0;
    host += strlen("://");
    call->path = host + strcspn(host, "/");
    return access_check_host(call->site,
                             arena_slice(&call->arena, host, (size_t)(call->path - host)), err);
}

static int check_sender(HttpCall *call, Error *err)
{
    if (count_headers(call, "Host") != 1 || count_headers(call, "Origin") > 1)
        return fail(err, "bad_request", "a request has one Host header, and at most one Origin");
    const char *host = call_header(call, "Host");
    const char *origin = call_header(call, "Origin");
    if (access_check_host(call->site, call->address.domain ?: host, err) < 0 ||
        check_host_in_url(call, err) < 0 || access_check_origin(call->site, origin, host, err) < 0)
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
    if (!same(call->method, "OPTIONS") || !call_header(call, "Access-Control-Request-Method") ||
        !access_names_origin(call->site, call_header(call, "Origin")))
        return false;
    call_add_header(call, "Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
    call_add_header(call, "Access-Control-Allow-Headers", "Authorization, *");
    call->status = 204;
    return true;
}

static int refuse_unrouted(HttpCall *call, Error *err)
{
    AUTO_BUF Buf allowed = {0};
    for (const HttpRoute *route = http_routes; route < http_routes + http_route_count; route++)
        if (route->api == call->api && http_route_matches(route, call->path))
            buf_printf(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
    if (call->api != API_OWN)
        return fail_not_served(err, "%.20s %.200s", call->method, call->path);
    if (allowed.size == 0) {
        fail(err, "no_route", "there is no route %.200s", call->path);
        return with_fix(err, "GET /openapi.json lists the routes");
    }
    call_add_header(call, "Allow", buf_text(&allowed));
    return fail(err, "method", "this route takes only %s", buf_text(&allowed));
}

static bool takes_parameter(const HttpRoute *route, const char *name)
{
    for (size_t i = 0; i < COUNT(route->query); i++)
        if (route->query[i] && same(route->query[i], name))
            return true;
    return false;
}

/* A misspelt "path" must not turn a request about one file into one about all. */
static int decode_query(HttpCall *call, Error *err)
{
    vec_each (pair, &call->query) {
        if (!pair->value)
            return fail(err, "bad_request", "the query is not of the form NAME=VALUE&NAME=VALUE");
        if (call->api == API_OWN && !takes_parameter(call->route, pair->name))
            return fail(err, "bad_request", "this route has no parameter \"%.60s\"", pair->name);
        if (call_query(call, pair->name) != pair->value)
            return fail(err, "bad_request", "the parameter %s is given twice", pair->name);
        if (strstr(pair->value, "%00"))
            return fail(err, "bad_request", "the URL holds a NUL");
        MHD_http_unescape((char *)pair->value);
    }
    return 0;
}

int head_route(HttpCall *call, bool has_token, Error *err)
{
    if (check_sender(call, err) < 0)
        return -1;
    if (answer_preflight(call))
        return 0;
    const HttpRoute *found = NULL;
    for (const HttpRoute *route = http_routes; route < http_routes + http_route_count; route++)
        if (route->api == call->api &&
            (same(route->method, call->method) || same(route->method, "*")) &&
            http_route_matches(route, call->path))
            found = route;
    if (!has_token && !(found && found->is_public))
        return fail_unauthorized(err);
    if (!(call->route = found))
        return refuse_unrouted(call, err);
    if (call->api == API_E2B_PORT) /* the URL is for the server inside to judge */
        return 1;
    if (strstr(call->path, "%00"))
        return fail(err, "bad_request", "the URL holds a NUL");
    return !found->is_public && decode_query(call, err) < 0 ? -1 : 1;
}
