/* A Session's requests: each is read, judged, given its secrets, and written anew. */
#include <strings.h>

#include "net/relay/tls/handshake.h"
#include "policy/network/request_verdict.h"

/* They concern one hop, or we write them ourselves. */
static const char *const dropped_fields[] = {
    "Host",    "Connection", "Keep-Alive",     "Proxy-Connection", "Proxy-Authorization",
    "TE",      "Upgrade",    "HTTP2-Settings", "Content-Length",   "Transfer-Encoding",
    "Trailer", NULL,
};
/* With these, a reply could be packed in a way that hides a secret from the scrubber. */
static const char *const packing_fields[] = {"Accept-Encoding", "Sec-WebSocket-Extensions", NULL};
/* Many servers take the method from these. */
static const char *const method_fields[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                            "X-Method-Override", NULL};

static bool has_body(const Message *request)
{
    return message_is_chunked(request) || request->parser.content_length > 0;
}

/* Judging */

static void refuse_malformed(Session *session, const char *problem)
{
    AUTO_BUF Buf fix = {0};
    if (same(session->request.method, "PRI"))
        buf_puts(&fix, HTTP2_FIX);
    else if (session->request.place == IN_METHOD)
        buf_puts(&fix, NOT_HTTP_FIX);
    else
        buf_printf(&fix, "send a well-formed HTTP/1 request: %s", problem);
    session_deny(session, buf_text(&fix));
    session->exchange.is_last = true;
    reply_ourselves(session, "400 Bad Request", "the request is refused; fix: %s", buf_text(&fix));
}

static bool names_target(const Session *session, Slice text)
{
    Endpoint host;
    return endpoint_parse(text.data, text.size, &host) && session_is_for(session, &host);
}

static bool check_host(Session *session)
{
    static const char fix[] = "name in the request, once, the host that is connected to";
    const Message *request = &session->request;
    const char *host = NULL;
    size_t count = message_find(request, "Host", &host);
    Target target = message_target(request);
    if ((count == 1 ? names_target(session, (Slice){host, strlen(host)}) : count == 0) &&
        (!target.scheme.size || names_target(session, target.authority)))
        return true;
    session_deny(session, fix);
    reply_ourselves(session, "403 Forbidden", "the request names another host; fix: %s", fix);
    return false;
}

static bool check_path(Session *session)
{
    const char *path = message_target(&session->request).path;
    size_t size = strcspn(path, "?");
    bool is_root = size == 0 || same(path, "*");
    if (!strchr(path, '#') &&
        request_path_read(&session->exchange.path, is_root ? "/" : path, is_root ? 1 : size))
        return true;
    refuse_malformed(session, "Invalid path");
    return false;
}

static bool check_as(Session *session, const char *method, const char *why)
{
    Connection *connection = session->connection;
    RequestSummary summary = {method, &connection->target, &session->exchange.path};
    RequestVerdict verdict = rules_judge_request(&connection->hub->rules, &summary);
    if (verdict.kind == VERDICT_ALLOWED)
        return true;
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf reason = {0};
    AUTO_BUF Buf fix = {0};
    request_add_text(&text, &summary);
    request_add_reason(&reason, verdict);
    request_add_fix(&fix, verdict, &summary);
    denials_add_http(&connection->hub->denials, buf_text(&text), buf_text(&fix));
    reply_ourselves(session, "403 Forbidden", "%s%s is refused by the sandbox's rules: %s; fix: %s",
                    why, buf_text(&text), buf_text(&reason), buf_text(&fix));
    return false;
}

static bool check_override(Session *session, const char *value)
{
    size_t length = strlen(value);
    if (length > 0 && length <= METHOD_MAX_LENGTH &&
        strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_") == length)
        return check_as(session, value, "a header overrides the method, and ");
    refuse_malformed(session, "Invalid method in a header");
    return false;
}

static bool check_rules(Session *session)
{
    const Message *request = &session->request;
    const char *method = request->method;
    if (!check_as(session, session->exchange.wants_websocket ? METHOD_WEBSOCKET : method, ""))
        return false;
    /* It would send data, and a server that expects none would take that for the next request. */
    bool only_reads = same(method, "GET") || same(method, "HEAD") || same(method, "OPTIONS");
    if (only_reads && has_body(request) &&
        !check_as(session, "POST", "a request with a body counts as a POST, and "))
        return false;
    for (Field field = {0}; message_next_field(request, &field);)
        if (field_is_one_of(field, method_fields) && !check_override(session, field.value))
            return false;
    return true;
}

static const Upstream *plain_proxy(const Session *session)
{
    const Dial *dial = &session->connection->dial;
    return dial->plain ? dial->upstream : NULL;
}

static bool check_way(Session *session)
{
    if (*session->unreachable)
        session->exchange.is_last = true;
    /* The proxy would echo it, with the password that we add. */
    else if (!plain_proxy(session) || !same(session->request.method, "TRACE"))
        return true;
    reply_ourselves(session, "502 Bad Gateway", "%s",
                    *session->unreachable ? session->unreachable
                                          : "TRACE is not sent to the host's proxy");
    return false;
}

static void judge(Session *session)
{
    const Message *request = &session->request;
    Exchange *exchange = &session->exchange;
    const char *upgrade = "";
    message_find(request, "Upgrade", &upgrade);
    exchange->wants_websocket =
        same(request->method, "GET") && !has_body(request) && strcasecmp(upgrade, "websocket") == 0;
    /* A client of our proxy would send its next request here too, to whichever host. */
    exchange->is_last =
        !llhttp_should_keep_alive(&request->parser) || session->connection->carries_one_request;
    exchange->request = has_body(request) ? AT_BODY : AT_END;
    if (!check_host(session) || !check_path(session) || !check_rules(session) ||
        !check_way(session))
        return;
    exchange->secrets = keys_select(&session->connection->hub->rules, &session->connection->target);
    exchange->request = AT_SECRETS;
}

/* Writing */

static bool may_send_secrets(const Session *session)
{
    const Dial *dial = &session->connection->dial;
    Address peer = dial->peer;
    return session->server.ssl ||
           (!dial->upstream && address_class(peer, NULL) == ADDRESS_LOOPBACK &&
            address_equal(address_unwrap(peer), peer));
}

static void add_start(const Session *session, Buf *out)
{
    const Message *request = &session->request;
    const Upstream *proxy = plain_proxy(session);
    Endpoint name = session->name;
    name.port = session->connection->target.port;
    EndpointText own = endpoint_text(&name);
    const char *host = own.text;
    const char *path = message_target(request).path;
    message_find(request, "Host", &host);
    buf_printf(out, "%s %s%s%s%s HTTP/1.%d\r\nHost: %s\r\n%s", request->method,
               proxy ? "http://" : "", proxy ? host : "",
               same(path, "*") && !proxy ? "*" : session->exchange.path.sent.data,
               path + strcspn(path, "?"), request->parser.http_minor, host,
               proxy ? proxy->authorization : "");
}

static void add_fields(Session *session, Buf *out)
{
    Exchange *exchange = &session->exchange;
    SecretSet secrets = may_send_secrets(session) ? exchange->secrets : 0;
    for (Field field = {0}; message_next_field(&session->request, &field);) {
        if (field_is_one_of(field, dropped_fields) ||
            (exchange->secrets && field_is_one_of(field, packing_fields)))
            continue;
        buf_printf(out, "%s: ", field.name);
        exchange->sent |= keys_substitute(secrets, field.value, out, &session->scrubber);
        buf_puts(out, "\r\n");
    }
}

/* We unpack gzip, so a client must not count on the length or a range of the packed form. */
static const char *choose_packing(const Message *request)
{
    const char *accepted = "";
    message_find(request, "Accept-Encoding", &accepted);
    bool wants_whole = !message_find(request, "Range", NULL) && !same(request->method, "HEAD");
    return wants_whole && strcasestr(accepted, "gzip") ? "gzip" : "identity";
}

static void add_own_fields(const Session *session, Buf *out)
{
    const Message *request = &session->request;
    const Exchange *exchange = &session->exchange;
    if (exchange->secrets)
        buf_printf(out, "Accept-Encoding: %s\r\n", choose_packing(request));
    if (message_is_chunked(request))
        buf_puts(out, "Transfer-Encoding: chunked\r\n");
    else if (message_has_length(request))
        buf_printf(out, "Content-Length: %llu\r\n",
                   (unsigned long long)request->parser.content_length);
    if (exchange->wants_websocket)
        buf_puts(out, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
    else if (exchange->is_last || request->parser.http_minor == 0)
        buf_printf(out, "Connection: %s\r\n", exchange->is_last ? "close" : "keep-alive");
    buf_puts(out, "\r\n");
}

static void send_head(Session *session)
{
    Exchange *exchange = &session->exchange;
    AUTO_BUF Buf head = {0};
    exchange->request = has_body(&session->request) ? AT_BODY : AT_END;
    keys_prepare_scrubber(exchange->secrets, &session->scrubber);
    add_start(session, &head);
    add_fields(session, &head);
    add_own_fields(session, &head);

    const char *problem = keys_problem(exchange->sent);
    if (head.failed || scrubber_failed(&session->scrubber)) {
        session->state = SESSION_BROKEN;
    } else if (problem) {
        session_deny(session, problem);
        reply_ourselves(session, "502 Bad Gateway",
                        "a secret has expired, and could not be renewed");
    } else {
        keys_note_sent(exchange->sent, &session->connection->target);
        buf_add(&session->server.pending, head.data, head.size);
        message_begin(&session->reply, HTTP_RESPONSE);
        exchange->reply = AT_HEAD;
    }
}

void requests_on_body(void *context, Slice piece)
{
    Session *session = context;
    if (session->exchange.is_refused)
        return;
    if (message_is_chunked(&session->request))
        chunk_add(&session->server.pending, piece);
    else
        buf_add(&session->server.pending, piece.data, piece.size);
}

/* Reading */

static void read_some(Session *session)
{
    Exchange *exchange = &session->exchange;
    MessageState state = message_take(&session->request, &session->client.unread);
    if (state == MESSAGE_HEAD) {
        judge(session);
    } else if (state == MESSAGE_END) {
        exchange->request = AT_END;
        if (message_is_chunked(&session->request) && !exchange->is_refused)
            buf_puts(&session->server.pending, LAST_CHUNK);
    } else if (state == MESSAGE_BAD && exchange->reply <= AT_HEAD) {
        refuse_malformed(session, session->request.problem);
    } else if (state == MESSAGE_BAD) {
        session->state = exchange->reply == AT_END ? SESSION_CLOSING : SESSION_BROKEN;
    }
}

/* A client that has sent its request may close its half, or hang up to stop a long reply. */
static void follow_client(Session *session)
{
    const Stream *client = &session->client;
    const Exchange *exchange = &session->exchange;
    if (client->broken || (exchange->request == AT_BODY && exchange->reply != AT_END))
        session->state = SESSION_BROKEN;
    else if (exchange->request == AT_END)
        stream_close(&session->server, client->cut);
    else
        session->state = SESSION_CLOSING;
}

bool requests_advance(Session *session)
{
    Stream *client = &session->client;
    Exchange *exchange = &session->exchange;
    if (exchange->request == AT_SECRETS) {
        bool is_ready = keys_is_ready(exchange->secrets);
        if (is_ready)
            send_head(session);
        return is_ready;
    }
    /* Our own answers must not pile up for a client that sends requests and reads nothing. */
    if (stream_is_busy(&session->server) ||
        (exchange->request == AT_HEAD && stream_is_busy(client)))
        return false;
    bool moved = stream_fill(client);
    if (client->unread.size > 0 && exchange->request != AT_END) {
        read_some(session);
        return true;
    }
    if (stream_is_spent(client))
        follow_client(session);
    return moved;
}
