#include "net/relay/request.h"

#include "net/relay/dial.h"
#include "net/relay/pump.h"

enum {
    REQUEST_MS = 60000
};

/* They concern one hop, or we write them ourselves. */
static const char *const dropped_fields[] = {
    "Host", "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization",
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

static void add_slice(Buf *out, Slice slice, const char *then)
{
    buf_add(out, slice.data, slice.size);
    buf_puts(out, then);
}

static void add_fields(Buf *out, const Head *head)
{
    Slice rest = head->fields;
    for (Field field; head_next_field(&rest, &field);) {
        bool dropped = false;
        for (size_t at = 0; at < COUNT(dropped_fields); at++)
            dropped |= slice_is(field.name, dropped_fields[at]);
        if (dropped)
            continue;
        add_slice(out, field.name, ": ");
        add_slice(out, field.value, "\r\n");
    }
}

/* Every mention of a host in what goes out is the one that was judged, in our own spelling. */
static void rewrite_head(const Connection *connection, const Head *head, Buf *out)
{
    const Upstream *upstream = connection->dial.plain ? connection->dial.upstream : NULL;
    Endpoint target = connection->target;
    if (target.port == PORT_HTTP && (*target.name || address_is_ipv4(target.address)))
        target.port = 0;
    EndpointText host = endpoint_text(&target);
    Slice scheme, authority, path, upgrade;
    if (!head_split_url(head, &scheme, &authority, &path))
        path = head->words[1];

    add_slice(out, head->words[0], " ");
    if (upstream)
        buf_printf(out, "http://%s", host.text);
    if (!slice_starts_with(path, "/"))
        buf_putc(out, '/');
    add_slice(out, path, " ");
    add_slice(out, head->words[2], "\r\n");
    buf_printf(out, "Host: %s\r\n", host.text);
    add_fields(out, head);
    buf_printf(out, "%sConnection: %s\r\n\r\n", upstream ? upstream->authorization : "",
               head_find(head, "Upgrade", &upgrade) ? "Upgrade" : "close");
}

static void send_request(Connection *connection, DialResult result)
{
    if (dial_went_wrong(connection, result))
        return;
    Buf *bytes = &connection->opening;
    Flow *flow = &connection->sides[CLIENT].flow;
    Head head;
    head_parse((Slice){bytes->data, bytes->size}, &head);
    rewrite_head(connection, &head, &flow->first);

    size_t body = bytes->size - head.size;
    if (flow->limited) {
        body = MIN(body, flow->allowance);
        flow->allowance -= body;
    }
    buf_add(&flow->first, bytes->data + head.size, body);
    buf_free(bytes);
    connection->watching = false;
    pump_start(connection);
}

static bool parse_length(Slice text, uint64_t *out)
{
    *out = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] < '0' || text.data[at] > '9' || *out > UINT64_MAX / 100)
            return false;
        *out = *out * 10 + (text.data[at] - '0');
    }
    return text.size > 0;
}

/*
 * The host's proxy would take a second request on this connection to any host at all. So it is
 * handed a request only if we know where that ends; any other goes through a tunnel.
 */
static void forward_request(Connection *connection, const Head *head)
{
    Flow *flow = &connection->sides[CLIENT].flow;
    Slice value;
    flow->limited =
        !head_find(head, "Transfer-Encoding", &value) && !head_find(head, "Upgrade", &value);
    /* The proxy would echo a TRACE to the sandbox, with the password that we add. */
    connection->dial.plain = flow->limited && !slice_is(head->words[0], "TRACE");
    size_t lengths = head_find(head, "Content-Length", &value);
    if (lengths > 1 || (lengths == 1 && !parse_length(value, &flow->allowance)))
        reject(connection, "the request's Content-Length is not one number");
    else
        dial_target(connection, send_request);
}

static bool read_target(const Head *head, bool tunnel, Endpoint *target)
{
    Slice scheme, authority, path;
    if (tunnel)
        return endpoint_parse(head->words[1].data, head->words[1].size, target) && target->port;
    if (!head_split_url(head, &scheme, &authority, &path) || !slice_is(scheme, "http") ||
        !endpoint_parse(authority.data, authority.size, target))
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

static void serve_as_proxy(Connection *connection, const Head *head)
{
    bool tunnel = slice_is(head->words[0], "CONNECT");
    Endpoint target;
    if (!read_target(head, tunnel, &target)) {
        reject(connection, "this proxy takes CONNECT HOST:PORT, or a request for an http:// URL");
        return;
    }
    names_reveal(connection->hub->names, &target);
    connection->target = target;
    connection->ruled = hub_permits(connection->hub, &target);
    if (!connection->ruled) {
        refuse_target(connection);
    } else if (tunnel) {
        buf_drop_front(&connection->opening, head->size);
        dial_target(connection, open_tunnel);
    } else {
        forward_request(connection, head);
    }
}

/* `head` is NULL if the client does not speak HTTP. */
static void serve_as_server(Connection *connection, const Head *head)
{
    Opening opening = opening_read((Slice){connection->opening.data, connection->opening.size});
    if (!head || slice_is(head->words[0], "CONNECT")) {
        dial_target(connection, open_tunnel);
    } else if (!pump_permits_opening(connection, &opening)) {
        connection_reset(connection);
    } else {
        /* It may have asked one allowed host for another. */
        if (opening.host_count > 0) {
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
    Head head;
    HeadState state = head_parse((Slice){buf_text(bytes), bytes->size}, &head);
    bool is_request =
        state == HEAD_WHOLE && !head.more_words && slice_starts_with(head.words[2], "HTTP/1.");
    /* No request starts with a control character, and a TLS hello does. */
    if (state == HEAD_PARTIAL && (bytes->size == 0 || bytes->data[0] > ' '))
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
