#include "net/relay/request.h"

#include <strings.h>

#include "net/relay/ask.h"
#include "net/relay/dial.h"
#include "net/relay/pump.h"

enum {
    REQUEST_MS = 60000
};

/* They concern one hop, or we write them ourselves. */
static const char *const dropped_fields[] = {
    "Host", "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", NULL,
};

static void drain(Connection *connection, bool timed_out)
{
    char bytes[16 * 1024];
    int fd = connection->sides[CLIENT].fd;
    if (!timed_out && recv(fd, bytes, sizeof bytes, 0) > 0)
        connection_wait(connection, fd, EV_READ, REQUEST_MS, drain);
    else
        connection_close(connection);
}

/* The rest of the request is read and dropped, or a client that is still writing sees no reply. */
static void reply_with_error(Connection *connection, const char *status, const char *problem)
{
    Side *client = &connection->sides[CLIENT];
    AUTO_BUF Buf body = {0};
    AUTO_BUF Buf reply = {0};
    buf_puts(&body, "hutch: ");
    if (connection->target.port)
        buf_printf(&body, "%s: ", endpoint_text(&connection->target).text);
    buf_printf(&body, "%s\n", problem);
    buf_printf(&reply,
               "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n%s",
               status, body.size, buf_text(&body));
    best_effort(send(client->fd, reply.data, reply.size, 0));
    shutdown(client->fd, SHUT_WR);
    client->ended = true;
    connection_wait(connection, client->fd, EV_READ, REQUEST_MS, drain);
}

static void reject(Connection *connection, const char *problem)
{
    reply_with_error(connection, "400 Bad Request", problem);
}

static bool dial_went_wrong(Connection *connection, DialResult result)
{
    if (result == DIAL_CONNECTED)
        return false;
    if (connection->syn.port)
        connection_reset(connection);
    else
        reply_with_error(connection, result == DIAL_REFUSED ? "403 Forbidden" : "502 Bad Gateway",
                         connection->dial.problem.text);
    return true;
}

static void open_tunnel(Connection *connection, DialResult result)
{
    static const char reply[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    if (dial_went_wrong(connection, result))
        return;
    /* A failure shows itself in the pump. */
    if (!connection->syn.port)
        best_effort(send(connection->sides[CLIENT].fd, reply, strlen(reply), 0));
    connection->watching = true;
    pump_start(connection);
}

/* Every mention of a host in what goes out is the one that was judged, in our own spelling. */
static void rewrite_head(const Connection *connection, const Message *head, Buf *out)
{
    const Upstream *upstream = connection->dial.plain ? connection->dial.upstream : NULL;
    Endpoint target = connection->target;
    if (target.port == PORT_HTTP && (*target.name || address_is_ipv4(target.address)))
        target.port = 0;
    EndpointText host = endpoint_text(&target);
    const char *path = message_target(head).path;

    buf_printf(out, "%s %s%s%s%s HTTP/1.%d\r\nHost: %s\r\n", head->method,
               upstream ? "http://" : "", upstream ? host.text : "", *path == '/' ? "" : "/", path,
               head->parser.http_minor, host.text);
    for (Field field = {0}; message_next_field(head, &field);)
        if (!field_is_one_of(field, dropped_fields))
            buf_printf(out, "%s: %s\r\n", field.name, field.value);
    buf_printf(out, "%sConnection: %s\r\n\r\n", upstream ? upstream->authorization : "",
               message_find(head, "Upgrade", NULL) ? "Upgrade" : "close");
}

static void queue_request(Connection *connection)
{
    Buf *bytes = &connection->opening;
    Flow *flow = &connection->sides[CLIENT].flow;
    AUTO_MESSAGE Message head = {0};
    flow->first.failed |= message_read_head(&head, HTTP_REQUEST, slice_of(bytes)) != MESSAGE_HEAD;
    rewrite_head(connection, &head, &flow->first);

    size_t body = bytes->size - head.size;
    if (flow->limited) {
        body = MIN(body, flow->allowance);
        flow->allowance -= body;
    }
    buf_add(&flow->first, bytes->data + head.size, body);
    buf_free(bytes);
    connection->watching = false;
}

static void send_request(Connection *connection, DialResult result)
{
    if (dial_went_wrong(connection, result))
        return;
    if (!connection_is_inspected(connection))
        queue_request(connection);
    pump_start(connection);
}

/*
 * The host's proxy would take a second request on this connection to any host at all. So it is
 * handed a request only if we know where that ends; any other goes through a tunnel.
 */
static void forward_request(Connection *connection, const Message *head)
{
    Flow *flow = &connection->sides[CLIENT].flow;
    flow->limited = !message_is_chunked(head) && !message_find(head, "Upgrade", NULL);
    flow->allowance = head->parser.content_length;
    /* The proxy would echo a TRACE to the sandbox, with the password that we add. */
    connection->dial.plain = flow->limited && !same(head->method, "TRACE");
    dial_target(connection, send_request);
}

static bool read_target(const Message *head, bool tunnel, Endpoint *target)
{
    Target url = message_target(head);
    if (tunnel)
        return endpoint_parse(buf_text(&head->line), head->line.size, target) && target->port;
    if (strncasecmp(buf_text(&head->line), "http://", strlen("http://")) != 0 ||
        !endpoint_parse(url.authority.data, url.authority.size, target))
        return false;
    target->port = target->port ?: PORT_HTTP;
    return true;
}

static void refuse_target(Connection *connection)
{
    Verdict verdict = rules_judge(&connection->hub->rules, &connection->target);
    AUTO_BUF Buf problem = {0};
    buf_printf(&problem, "refused by the sandbox's network rules; fix: %s",
               verdict_fix(verdict, &connection->target).text);
    reply_with_error(connection, "403 Forbidden", buf_text(&problem));
}

static void serve_after_asking(Connection *connection, bool timed_out);

static void serve_as_proxy(Connection *connection, const Message *head)
{
    bool tunnel = same(head->method, "CONNECT");
    Endpoint target;
    if (!read_target(head, tunnel, &target)) {
        reject(connection, "this proxy takes CONNECT HOST:PORT, or a request for an http:// URL");
        return;
    }
    names_reveal(connection->hub->names, &target);
    connection->target = target;
    if (ask_hold(connection, serve_after_asking))
        return;
    connection->ruled = hub_permits(connection->hub, &target);
    if (!connection->ruled) {
        refuse_target(connection);
    } else if (tunnel) {
        buf_drop_front(&connection->opening, head->size);
        dial_target(connection, open_tunnel);
    } else {
        connection->carries_one_request = true;
        forward_request(connection, head);
    }
}

static void serve_after_asking(Connection *connection, bool timed_out UNUSED)
{
    AUTO_MESSAGE Message head = {0};
    if (message_read_head(&head, HTTP_REQUEST, slice_of(&connection->opening)) == MESSAGE_HEAD)
        serve_as_proxy(connection, &head);
    else
        connection_reset(connection);
}

/* `head` is NULL if the client does not speak HTTP. */
static void serve_as_server(Connection *connection, const Message *head)
{
    Opening opening = opening_read((Slice){connection->opening.data, connection->opening.size});
    if (!head || same(head->method, "CONNECT")) {
        dial_target(connection, open_tunnel);
    } else if (!pump_permits_opening(connection, &opening)) {
        connection_reset(connection);
    } else {
        /* It may have asked one allowed host for another. */
        if (opening.host_count > 0 && !connection_is_inspected(connection)) {
            connection->target = opening.hosts[0];
            connection->target.port = PORT_HTTP;
            names_reveal(connection->hub->names, &connection->target);
        }
        forward_request(connection, head);
    }
}

static void read_more(Connection *connection, bool timed_out)
{
    int fd = connection->sides[CLIENT].fd;
    Buf *bytes = &connection->opening;
    ssize_t count = timed_out ? 0 : connection_receive(fd, bytes, HEAD_MAX_SIZE);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        connection_close(connection);
        return;
    }
    AUTO_MESSAGE Message head = {0};
    MessageState state = message_read_head(&head, HTTP_REQUEST, slice_of(bytes));
    bool is_request = state == MESSAGE_HEAD;
    if (state == MESSAGE_PARTIAL)
        request_read(connection);
    else if (connection->target.port)
        serve_as_server(connection, is_request ? &head : NULL);
    else if (is_request)
        serve_as_proxy(connection, &head);
    else
        reject(connection, "this is not a well-formed HTTP/1 request of at most 32 KiB");
}

void request_read(Connection *connection)
{
    connection_wait(connection, connection->sides[CLIENT].fd, EV_READ, REQUEST_MS, read_more);
}
