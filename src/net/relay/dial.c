#include "net/relay/dial.h"

#include <netdb.h>
#include <stdio.h>

#include "net/relay/broker.h"
#include "net/relay/message.h"
#include "os/socket.h"
#include "policy/network/request_verdict.h"

enum {
    NEXT_ADDRESS_MS = 3000, /* while there is another to try */
    CONNECT_MS = 30000,
    /* Behind a proxy, the host's own resolver may never answer for names in the world outside. */
    PROXIED_LOOKUP_MS = 1000,
};

static void try_next(Connection *connection);

PRINTF(3, 4) static void finish(Connection *connection, DialResult result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(connection->dial.problem.text, sizeof connection->dial.problem.text, format,
              arguments);
    va_end(arguments);
    connection->dial.done(connection, result);
}

/* Requests are judged by the name that was asked for, which such rules would not match. */
static bool evades_request_rules(const Connection *connection, const Endpoint *address)
{
    return *connection->target.name && rules_name_address(&connection->hub->rules, address);
}

/* The fix is one for the address, since the name is allowed already. */
static void refuse_address(Connection *connection, const Endpoint *address)
{
    Hub *hub = connection->hub;
    VerdictText fix = verdict_fix(rules_judge(&hub->rules, address), address);
    if (evades_request_rules(connection, address))
        snprintf(fix.text, sizeof fix.text,
                 "connect to %s itself, which has rules for its requests",
                 endpoint_text(address).text);
    denials_add(&hub->denials, endpoint_text(&connection->target).text, fix.text);
    finish(connection, DIAL_REFUSED, "it resolves to a %s address that is not allowed; fix: %s",
           address_class_name(address_class(address->address, NULL)), fix.text);
}

static void refuse_for_proxy(Connection *connection, int status)
{
    VerdictText fix;
    snprintf(fix.text, sizeof fix.text, "%s: the host's proxy answered %d",
             status == 407 ? "correct the password in HTTPS_PROXY" : "add it to NO_PROXY", status);
    denials_add(&connection->hub->denials, endpoint_text(&connection->target).text, fix.text);
    finish(connection, DIAL_REFUSED, "the host's proxy answered %d", status);
}

static void read_tunnel_reply(Connection *connection, bool timed_out)
{
    Side *server = &connection->sides[SERVER];
    Buf *reply = &server->flow.first;
    AUTO_MESSAGE Message head = {0};
    ssize_t count = timed_out ? 0 : connection_receive(server->fd, reply, HEAD_MAX_SIZE);
    MessageState state = message_read_head(&head, HTTP_RESPONSE, slice_of(reply));
    if (state == MESSAGE_PARTIAL && (count > 0 || (count < 0 && errno == EAGAIN))) {
        connection_wait(connection, server->fd, EV_READ, CONNECT_MS, read_tunnel_reply);
        return;
    }
    int status = state == MESSAGE_HEAD ? head.parser.status_code : -1;
    if (status / 100 == 2) {
        /* What follows is from a server that speaks first. */
        buf_drop_front(reply, head.size);
        connection->dial.done(connection, DIAL_CONNECTED);
    } else if (status / 100 == 4) {
        refuse_for_proxy(connection, status);
    } else {
        finish(connection, DIAL_FAILED, "the host's proxy did not reach it");
    }
}

static void ask_for_tunnel(Connection *connection)
{
    int fd = connection->sides[SERVER].fd;
    EndpointText target = endpoint_text(&connection->target);
    AUTO_BUF Buf request = {0};
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target.text, target.text,
               connection->dial.upstream->authorization);
    if (request.failed || send(fd, request.data, request.size, 0) != (ssize_t)request.size)
        finish(connection, DIAL_FAILED, "the host's proxy hung up");
    else
        connection_wait(connection, fd, EV_READ, CONNECT_MS, read_tunnel_reply);
}

static void note_failure(Connection *connection, int error)
{
    Dial *dial = &connection->dial;
    snprintf(dial->problem.text, sizeof dial->problem.text, "%s%s",
             dial->upstream ? "the host's proxy: " : "", strerror(error));
    close_fd(&connection->sides[SERVER].fd);
}

static void attempt_ended(Connection *connection, bool timed_out)
{
    int error = ETIMEDOUT;
    if (!timed_out)
        getsockopt(connection->sides[SERVER].fd, SOL_SOCKET, SO_ERROR, &error,
                   &(socklen_t){sizeof error});
    if (error) {
        note_failure(connection, error);
        try_next(connection);
    } else if (connection->dial.upstream && !connection->dial.plain) {
        ask_for_tunnel(connection);
    } else {
        connection->dial.done(connection, DIAL_CONNECTED);
    }
}

static int start_attempt(Connection *connection, const Endpoint *peer)
{
    SocketAddress address;
    socklen_t size = address_to_socket(peer->address, peer->port, &address);
    int family = address.any.sa_family;
    int fd = connection->inwards ? broker_socket(connection->hub->broker, family)
                                 : socket_make(family, SOCK_STREAM | SOCKET_NONBLOCK);
    connection->sides[SERVER].fd = fd;
    connection->dial.peer = peer->address;
    connection->dial.tried = true;
    return fd < 0 || (connect(fd, &address.any, size) < 0 && errno != EINPROGRESS) ? -1 : 0;
}

static bool may_dial(const Connection *connection, const Endpoint *address)
{
    return rules_judge_resolved(&connection->hub->rules, address).kind == VERDICT_ALLOWED &&
           !evades_request_rules(connection, address);
}

static void try_next(Connection *connection)
{
    Dial *dial = &connection->dial;
    int port = dial->upstream ? dial->upstream->server.port : connection->target.port;
    while (dial->next < dial->addresses.count) {
        Endpoint peer = endpoint_at(dial->addresses.items[dial->next++], port);
        if (connection->ruled && !dial->upstream && !may_dial(connection, &peer)) {
            if (!dial->refused.port)
                dial->refused = peer;
        } else if (start_attempt(connection, &peer) < 0) {
            note_failure(connection, errno);
        } else {
            int patience = dial->next < dial->addresses.count ? NEXT_ADDRESS_MS : CONNECT_MS;
            connection_wait(connection, connection->sides[SERVER].fd, EV_WRITE, patience,
                            attempt_ended);
            return;
        }
    }
    if (!dial->tried && dial->refused.port)
        refuse_address(connection, &dial->refused);
    else
        dial->done(connection, DIAL_FAILED);
}

static void try_addresses(void *context, const Addresses *addresses)
{
    Connection *connection = context;
    connection->dial.addresses = *addresses;
    if (addresses->count == 0)
        finish(connection, DIAL_FAILED, "%s", gai_strerror(addresses->error));
    else
        try_next(connection);
}

static void find(Connection *connection, const Endpoint *host,
                 void (*found)(void *, const Addresses *))
{
    connection->dial.waiter = (Waiter){.found = found, .context = connection};
    if (*host->name)
        names_look_up(connection->hub->names, host->name, &connection->dial.waiter);
    else
        found(connection, &(Addresses){{host->address}, 1});
}

static void go_to_proxy(Connection *connection, bool timed_out UNUSED)
{
    waiter_cancel(&connection->dial.waiter);
    find(connection, &connection->dial.upstream->server, try_addresses);
}

/* The proxy will choose the address, so every one that we know of must pass. */
static void check_for_proxy(void *context, const Addresses *addresses)
{
    Connection *connection = context;
    event_del(&connection->wait);
    for (size_t at = 0; at < addresses->count; at++) {
        Endpoint address = endpoint_at(addresses->items[at], connection->target.port);
        if (!may_dial(connection, &address)) {
            refuse_address(connection, &address);
            return;
        }
    }
    go_to_proxy(connection, false);
}

void dial_target(Connection *connection, DialDone done)
{
    Hub *hub = connection->hub;
    const Endpoint *target = &connection->target;
    connection->dial.done = done;
    connection->dial.upstream = upstreams_choose(&hub->upstreams, target, connection->dial.plain);
    if (!connection->dial.upstream) {
        find(connection, target, try_addresses);
        return;
    }
    int waited = *target->name ? names_waited_ms(hub->names, target->name) : 0;
    if (connection_wait(connection, -1, 0, MAX(PROXIED_LOOKUP_MS - waited, 0), go_to_proxy))
        find(connection, target, check_for_proxy);
}

void dial_localhost(Connection *connection, DialDone done)
{
    connection->dial.done = done;
    try_addresses(connection, &(Addresses){{ADDRESS_LOCALHOST, ADDRESS_LOCALHOST6}, 2});
}
