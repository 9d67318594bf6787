/*
 * Passes a request on to a server inside the sandbox, and its reply back. Each request has a
 * connection of its own, which a built-in command makes inside. Both heads are written anew.
 */
#include <llhttp.h>
#include <strings.h>

#include "helper/builtin/envd.h"
#include "http/e2b/access.h"
#include "http/e2b/call.h"
#include "http/tunnel.h"
#include "wire/frame.h"
#include "workspace/builtin_call.h"

enum {
    MAX_HEAD_SIZE = 32 * KIB,
    PIECE_SIZE = 64 * KIB,
    CONNECT_PATIENCE_MS = 30 * 1000,
};

/* These describe one connection, or how the body is framed on it. */
static const char *const hop_headers[] = {
    "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE",
    "Trailer",    "Upgrade",    "Expect",           "Content-Length",      "Transfer-Encoding"};

static bool is_hop_header(const char *name)
{
    for (size_t i = 0; i < COUNT(hop_headers); i++)
        if (strcasecmp(name, hop_headers[i]) == 0)
            return true;
    return false;
}

static bool wants_websocket(const HttpCall *http)
{
    return strcasecmp(call_header(http, "Upgrade") ?: "", "websocket") == 0;
}

static int connect_inside(E2bCall *call, Error *err)
{
    const char *port = arena_printf(&call->arena, "%d", call_address(call->http)->port);
    const char *argv[] = {BUILTIN_CONNECT, port, NULL};
    AUTO_BUILTIN_CALL BuiltinCall builtin = BUILTIN_CALL;
    AUTO_FRAME Frame frame = {0};
    if (builtin_call_start(&builtin, call->workspace, argv, "connect to", port, err) < 0)
        return -1;
    if (frame_receive(builtin.socket, &frame, 0, deadline_in_ms(CONNECT_PATIENCE_MS)) == 0 &&
        frame.fd_count == 1)
        return frame_take_fd(&frame, 0);
    /* The clients look for the first words. */
    return fail(err, "unreachable",
                "the sandbox runs, but its port is not open: nothing listens "
                "on %s",
                port);
}

static void write_request(E2bCall *call, Buf *out)
{
    size_t size;
    const char *body = call_body(call->http, &size);
    buf_printf(out, "%s %s HTTP/1.1\r\n", call_method(call->http), call_target(call->http));
    vec_each (header, call_headers(call->http))
        if (!is_hop_header(header->name) && !header_has_token(call->http, header))
            buf_printf(out, "%s: %s\r\n", header->name, header->value ?: "");
    if (size > 0 || call_header(call->http, "Content-Length"))
        buf_printf(out, "Content-Length: %zu\r\n", size);
    buf_puts(out, wants_websocket(call->http) ? "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                                              : "Connection: close\r\n\r\n");
    buf_add(out, body, size);
}

/* The reply */

typedef struct {
    llhttp_t parser;
    HttpCall *http;
    Error *err;
    bool has_failed; /* and `err` says why */
    bool has_head;
    bool is_whole;
    bool is_upgrade;
    size_t head_size;
    Buf fields; /* NAME, NUL, VALUE, NUL, ... */
    Buf rest;   /* what came after its end */
} Reply;

static void reply_free(Reply *reply)
{
    buf_free(&reply->fields);
    buf_free(&reply->rest);
}

static int on_field_text(llhttp_t *parser, const char *text, size_t size)
{
    Reply *reply = parser->data;
    reply->head_size += size;
    buf_add(&reply->fields, text, size);
    return reply->head_size > MAX_HEAD_SIZE || reply->fields.failed ? -1 : 0;
}

static int on_field_end(llhttp_t *parser)
{
    return on_field_text(parser, "", 1);
}

static void pass_headers(const Reply *reply)
{
    const char *end = reply->fields.data + reply->fields.size;
    for (const char *name = reply->fields.data; name && name < end;) {
        const char *value = name + strlen(name) + 1;
        if (value < end && !is_hop_header(name))
            call_add_header(reply->http, name, value);
        name = value < end ? value + strlen(value) + 1 : NULL;
    }
}

/* Returns 1 to tell the parser that no body follows. */
static int on_head(llhttp_t *parser)
{
    Reply *reply = parser->data;
    int status = parser->status_code;
    reply->is_upgrade = status == 101 && wants_websocket(reply->http);
    if (status < 200 && !reply->is_upgrade) {
        buf_resize(&reply->fields, 0);
        return status < 100 || status == 101 ? -1 : 0;
    }
    pass_headers(reply);
    reply->has_head = true;
    if (reply->is_upgrade)
        return 1;
    if (same(call_method(reply->http), "HEAD") || status == 204 || status == 304)
        return call_reply(reply->http, status, NULL, NULL, reply->err), 1;
    call_never_ends(reply->http);
    call_begin_foreign(reply->http, status);
    return 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    Reply *reply = parser->data;
    reply->has_failed = call_stream(reply->http, data, size, reply->err) < 0;
    return reply->has_failed ? -1 : 0;
}

static int on_end(llhttp_t *parser)
{
    Reply *reply = parser->data;
    reply->is_whole = reply->has_head;
    return reply->is_whole ? HPE_PAUSED : 0;
}

static const llhttp_settings_t callbacks = {
    .on_header_field = on_field_text,
    .on_header_field_complete = on_field_end,
    .on_header_value = on_field_text,
    .on_header_value_complete = on_field_end,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static int take_reply(Reply *reply, int socket, Error *err)
{
    char data[PIECE_SIZE];
    ssize_t count = recv(socket, data, sizeof data, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    bool is_fine = count > 0 && llhttp_execute(&reply->parser, data, (size_t)count) == HPE_OK;
    if (count > 0 && reply->is_upgrade && reply->is_whole) {
        const char *rest = llhttp_get_error_pos(&reply->parser);
        buf_add(&reply->rest, rest, (size_t)(data + count - rest));
    }
    if (count == 0)
        llhttp_finish(&reply->parser);
    if (is_fine || reply->is_whole)
        return 0;
    return reply->has_failed
               ? -1
               : fail(err, "unreachable", "the server inside gave no whole HTTP reply");
}

/* A server may answer while it still reads, so both directions move at once. */
static int exchange(HttpCall *http, int socket, const Buf *request, Error *err)
{
    CLEANUP(reply_free) Reply reply = {.http = http, .err = err};
    llhttp_init(&reply.parser, HTTP_RESPONSE, &callbacks);
    reply.parser.data = &reply;
    for (size_t sent = 0; !reply.is_whole;) {
        struct pollfd watched[] = {{socket, sent < request->size ? POLLIN | POLLOUT : POLLIN},
                                   {call_cancel_fd(http), POLLIN}};
        if (poll(watched, COUNT(watched), -1) < 0 && errno != EINTR)
            return fail_errno(err, "wait for the server inside");
        if (watched[1].revents)
            return fail_cancelled(err);
        if (watched[0].revents & POLLOUT) {
            struct iovec rest = {request->data + sent, request->size - sent};
            ssize_t count = socket_send(socket, &rest, 1, NULL, 0);
            sent = count >= 0 ? sent + (size_t)count : errno == EAGAIN ? sent : request->size;
        }
        if ((watched[0].revents & ~POLLOUT) && take_reply(&reply, socket, err) < 0)
            return -1;
    }
    if (!reply.is_upgrade)
        return 0;
    call_add_header(http, "Upgrade", "websocket");
    return call_tunnel(http, socket, &reply.rest, err);
}

int e2b_proxy(E2bCall *call, Error *err)
{
    if (call_address(call->http)->port == 0)
        return fail(err, "request", "E2b-Sandbox-Port must be a number from 1 to 65535");
    AUTO_BUF Buf request = {0};
    write_request(call, &request);
    if (request.failed)
        return fail_memory(err);
    AUTO_CLOSE int socket = connect_inside(call, err);
    return socket < 0 ? -1 : exchange(call->http, socket, &request, err);
}
