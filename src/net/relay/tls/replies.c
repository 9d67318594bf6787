/* A Session's replies: the server's with the secrets taken out, and our own. */
#include <strings.h>

#include "net/relay/tls/session.h"

enum {
    STATUS_SWITCHING = 101,
    STATUS_NO_CONTENT = 204,
    STATUS_NOT_MODIFIED = 304,
    STATUS_UNAUTHORIZED = 401,
};

/* We write the first two ourselves. The others offer what the relay does not carry. */
static const char *const dropped_fields[] = {"Connection", "Transfer-Encoding", "Trailer",
                                             "Alt-Svc", NULL};
static const char *const length_fields[] = {"Content-Length", NULL};
static const char *const packing_fields[] = {"Content-Encoding", "Content-MD5", "Content-Digest",
                                             NULL};

void reply_ourselves(Session *session, const char *status, const char *format, ...)
{
    Exchange *exchange = &session->exchange;
    AUTO_BUF Buf body = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_puts(&body, "hutch: ");
    buf_vprintf(&body, format, arguments);
    buf_putc(&body, '\n');
    va_end(arguments);

    /* After such a refusal, the client may or may not send its body. */
    exchange->is_last |= session->request.parser.http_minor == 0 ||
                         message_find(&session->request, "Expect", NULL) > 0;
    exchange->is_refused = true;
    exchange->reply = AT_END;
    buf_printf(&session->client.pending,
               "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n%s\r\n%s", status,
               body.size, exchange->is_last ? "Connection: close\r\n" : "",
               same(session->request.method, "HEAD") ? "" : buf_text(&body));
}

static void give_up(Session *session, const char *what, const char *detail)
{
    session->exchange.is_last = true;
    reply_ourselves(session, "502 Bad Gateway", "the server's reply %s%s", what, detail);
}

static void add_scrubbed(Session *session, const char *text, const char *then)
{
    scrubber_run(&session->scrubber, (Slice){text, strlen(text)}, true, &session->client.pending);
    buf_puts(&session->client.pending, then);
}

static void send_head(Session *session, bool keeps_length, const char *connection)
{
    const Message *reply = &session->reply;
    Buf *out = &session->client.pending;
    buf_printf(out, "HTTP/1.%d %03d ", reply->parser.http_minor, reply->parser.status_code);
    add_scrubbed(session, buf_text(&reply->line), "\r\n");
    for (Field field = {0}; message_next_field(reply, &field);) {
        if (field_is_one_of(field, dropped_fields) ||
            (!keeps_length && field_is_one_of(field, length_fields)) ||
            (session->body.is_packed && field_is_one_of(field, packing_fields)))
            continue;
        add_scrubbed(session, field.name, ": ");
        add_scrubbed(session, field.value, "\r\n");
    }
    if (session->body.is_chunked)
        buf_puts(out, "Transfer-Encoding: chunked\r\n");
    if (connection)
        buf_printf(out, "Connection: %s\r\n", connection);
    buf_puts(out, "\r\n");
}

/* Returns false if the body is packed in a way that cannot be searched for secrets. */
static bool prepare_unpacking(Session *session)
{
    const char *packing = "";
    size_t count = message_find(&session->reply, "Content-Encoding", &packing);
    if (!session->exchange.secrets ||
        (count <= 1 && (!*packing || strcasecmp(packing, "identity") == 0)))
        return true;
    if (count > 1 || !field_is_one_of((Field){packing},
                                      (const char *const[]){"gzip", "x-gzip", "deflate", NULL}))
        return false;
    body_unpack(&session->body);
    return true;
}

static bool has_body(const Session *session)
{
    const Message *reply = &session->reply;
    int status = reply->parser.status_code;
    if (same(session->request.method, "HEAD") || status == STATUS_NO_CONTENT ||
        status == STATUS_NOT_MODIFIED)
        return false;
    return !message_has_length(reply) || reply->parser.content_length > 0;
}

static void take_final_head(Session *session)
{
    const Message *reply = &session->reply;
    Exchange *exchange = &session->exchange;
    bool is_empty = !has_body(session);
    if (!is_empty && !prepare_unpacking(session)) {
        session_deny(session,
                     "have the server answer in gzip or unpacked, as the relay asks it to");
        give_up(session, "is packed so that it cannot be searched for secrets", "");
        return;
    }
    if (reply->parser.status_code == STATUS_UNAUTHORIZED)
        keys_note_refused(exchange->sent);

    bool is_old = reply->parser.http_minor == 0 || session->request.parser.http_minor == 0;
    bool keeps_length = is_empty || (message_has_length(reply) && !session->body.is_packed &&
                                     !session->scrubber.changes_size);
    bool says_close = reply->parser.http_minor ? reply->parser.flags & F_CONNECTION_CLOSE
                                               : !(reply->parser.flags & F_CONNECTION_KEEP_ALIVE);
    exchange->ends_by_close = !is_empty && !message_has_length(reply) && !message_is_chunked(reply);
    session->body.is_chunked = !keeps_length && !is_old && !exchange->ends_by_close;
    exchange->is_last |= says_close || (!keeps_length && !session->body.is_chunked);
    exchange->reply = is_empty ? AT_END : AT_BODY;
    send_head(session, keeps_length, exchange->is_last ? "close" : is_old ? "keep-alive" : NULL);
}

static void take_head(Session *session)
{
    int status = session->reply.parser.status_code;
    if (status / 100 != 1) {
        take_final_head(session);
    } else if (status != STATUS_SWITCHING) {
        send_head(session, false, NULL);
        message_begin(&session->reply, HTTP_RESPONSE);
    } else if (session->exchange.wants_websocket) {
        send_head(session, false, "Upgrade");
        session->state = SESSION_WEBSOCKET;
    } else {
        give_up(session, "switches to a protocol that was not asked for", "");
    }
}

static void end_body(Session *session)
{
    body_end(&session->body);
    session->exchange.reply = AT_END;
}

static void read_some(Session *session)
{
    Slice *unread = &session->server.unread;
    Slice piece = {unread->data,
                   session->body.is_packed ? MIN(unread->size, PACKED_PIECE) : unread->size};
    MessageState state = message_take(&session->reply, &piece);
    slice_take(unread, piece.data - unread->data);
    if (state == MESSAGE_HEAD)
        take_head(session);
    else if (state == MESSAGE_END)
        end_body(session);
    else if (state == MESSAGE_BAD && session->exchange.reply == AT_HEAD)
        give_up(session, "is not well-formed: ", session->reply.problem);
    else if (state == MESSAGE_BAD)
        session->state = SESSION_BROKEN;
}

/* The client sees the end that the server gave, so that it knows whether to try again. */
static void follow_server(Session *session)
{
    const Exchange *exchange = &session->exchange;
    if (session->server.broken || (exchange->reply == AT_BODY && !exchange->ends_by_close))
        session->state = SESSION_BROKEN;
    else if (exchange->reply == AT_BODY)
        end_body(session);
    else
        session->state = SESSION_CLOSING;
}

static bool is_reading(const Session *session)
{
    Progress reply = session->exchange.reply;
    return session->state == SESSION_OPEN && (reply == AT_HEAD || reply == AT_BODY);
}

bool replies_advance(Session *session)
{
    Stream *server = &session->server;
    if (*session->unreachable || stream_is_busy(&session->client))
        return false;
    bool moved = stream_fill(server);
    while (server->unread.size > 0 && is_reading(session) && !stream_is_busy(&session->client)) {
        read_some(session);
        moved = true;
    }
    if (is_reading(session) && stream_is_spent(server)) {
        follow_server(session);
        moved = true;
    }
    /* Between requests, a server has nothing to say but that it is closing. */
    if (session->exchange.reply == AT_NONE && (server->ended || server->unread.size > 0))
        session->state = SESSION_CLOSING;
    if (session->body.failed)
        session->state = SESSION_BROKEN;
    return moved;
}
