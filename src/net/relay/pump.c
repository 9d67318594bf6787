#include "net/relay/pump.h"

#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "os/socket.h"
#include "policy/network/request_verdict.h"

enum {
    MOVES_AT_ONCE = 16, /* and then the other connections have their turn */
    KEEPALIVE_SECONDS = 60,
    /* What one side sent before it broke has this long to reach the other. */
    LAST_WORDS_US = 5 * 1000 * 1000,
    LAST_WORDS_CHECK_MS = 5,
};

bool pump_permits_opening(Connection *connection, const Opening *opening)
{
    const Endpoint *target = &connection->target;
    Hub *hub = connection->hub;
    if (opening->state == OPENING_BAD) {
        denials_add(&hub->denials, endpoint_text(target).text,
                    "open with a well-formed TLS hello or HTTP request of at most 32 KiB");
        return false;
    }
    for (size_t at = 0; at < opening->host_count; at++) {
        Endpoint host = opening->hosts[at];
        host.port = host.port ?: target->port;
        names_reveal(hub->names, &host);
        bool is_alias = host.port == target->port && endpoint_is_loopback(&host) &&
                        endpoint_is_loopback(target);
        if (!is_alias && !hub_permits(hub, &host))
            return false;
        if (!is_alias && rules_limit_requests(&hub->rules, &host) &&
            !connection_is_inspected(connection)) {
            denials_add_http(&hub->denials, endpoint_text(&host).text,
                             "connect to it by that name, so that its requests can be judged");
            return false;
        }
    }
    return true;
}

/* Passes on as much of the opening as may go. Returns false if it is refused. */
static bool release_opening(Connection *connection, bool is_whole)
{
    Buf *bytes = &connection->opening;
    Opening opening = opening_read((Slice){buf_text(bytes), bytes->size});
    if (opening.state == OPENING_PARTIAL)
        return !is_whole;
    if (opening.state != OPENING_UNSURE && !pump_permits_opening(connection, &opening))
        return false;

    Buf *first = &connection->sides[CLIENT].flow.first;
    buf_add(first, buf_text(bytes) + connection->passed, bytes->size - connection->passed);
    connection->passed = bytes->size;
    if (opening.state == OPENING_READ || is_whole) {
        connection->watching = false;
        buf_free(bytes);
    }
    return !first->failed;
}

static FlowState watch(Connection *connection)
{
    Side *client = &connection->sides[CLIENT];
    FlowState sent = flow_send_first(&client->flow, connection->sides[SERVER].fd);
    if (sent != FLOW_ENDED)
        return sent;
    ssize_t count = connection_receive(client->fd, &connection->opening, OPENING_MAX_SIZE);
    if (count < 0)
        return errno == EAGAIN ? FLOW_SOURCE_DRY : FLOW_SOURCE_FAILED;
    if (release_opening(connection, count == 0))
        return FLOW_MOVED;
    /* The client gets no last words from a server that it was refused. */
    connection->give_up_us = now_us();
    return FLOW_SOURCE_FAILED;
}

/* Returns true if there is more to move. */
static bool move_from(Connection *connection, SideId id)
{
    Side *source = &connection->sides[id];
    Side *sink = &connection->sides[!id];
    if (source->ended || source->dry)
        return false;
    FlowState state = FLOW_MOVED;
    for (int count = 0; count < MOVES_AT_ONCE && state == FLOW_MOVED; count++)
        state = id == CLIENT && connection->watching
                    ? watch(connection)
                    : flow_move(&source->flow, &connection->hub->pipes, source->fd, sink->fd);
    source->dry = state == FLOW_SOURCE_DRY;
    if (state == FLOW_MOVED || state == FLOW_SOURCE_DRY || state == FLOW_SINK_FULL)
        return state == FLOW_MOVED;

    source->ended = true;
    source->broken |= state == FLOW_SOURCE_FAILED;
    sink->broken |= state == FLOW_SINK_FAILED;
    if (state == FLOW_ENDED && !source->broken)
        shutdown(sink->fd, SHUT_WR);
    return false;
}

/* Whether a broken side has bytes on their way to the other, which a reset would destroy. */
static bool has_last_words(const Side *side, const Side *other)
{
    if (!side->broken || other->broken)
        return false;
    return !side->ended || socket_unsent(other->fd) > 0;
}

static void pump(Connection *connection, bool timed_out UNUSED)
{
    Side *client = &connection->sides[CLIENT];
    Side *server = &connection->sides[SERVER];
    bool more = move_from(connection, CLIENT);
    more |= move_from(connection, SERVER);

    if (client->broken || server->broken) {
        connection->give_up_us = connection->give_up_us ?: now_us() + LAST_WORDS_US;
        if (now_us() < connection->give_up_us &&
            (has_last_words(client, server) || has_last_words(server, client)))
            connection_wait(connection, -1, 0, more ? 0 : LAST_WORDS_CHECK_MS, pump);
        else
            connection_reset(connection);
    } else if (client->ended && server->ended) {
        connection_close(connection);
    } else if (more) {
        connection_wait(connection, -1, 0, 0, pump);
    }
}

static void socket_changed(int fd, short what, void *context)
{
    Connection *connection = context;
    Side *side = &connection->sides[fd == connection->sides[SERVER].fd ? SERVER : CLIENT];
    /* Nothing reads from a side that has ended, so only asking shows that it has gone as well. */
    int error = 0;
    if (side->ended)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    side->broken |= error != 0;
    side->dry &= !(what & EV_READ);
    pump(connection, false);
}

static void set_option(int fd, int level, int name, int value)
{
    best_effort(setsockopt(fd, level, name, &value, sizeof value));
}

/* A server elsewhere is reached with the congestion control that the host has chosen. */
static void stop_local_pacing(const Connection *connection)
{
    best_effort(socket_stop_pacing(connection->sides[CLIENT].fd));
    if (address_class(connection->dial.peer, NULL) == ADDRESS_LOOPBACK)
        best_effort(socket_stop_pacing(connection->sides[SERVER].fd));
}

void pump_watch_sockets(Connection *connection, event_callback_fn changed)
{
    bool failed = false;
    stop_local_pacing(connection);
    for (Side *side = connection->sides; side < connection->sides + 2 && !failed; side++) {
        socket_reset_on_close(side->fd, true);
        set_option(side->fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(side->fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
        set_option(side->fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        /* A connected socket is writable, so this calls back at once. */
        event_assign(&side->event, connection->hub->events, side->fd,
                     EV_READ | EV_WRITE | EV_ET | EV_PERSIST, changed, connection);
        failed = side->flow.first.failed || event_add(&side->event, NULL) < 0;
    }
    if (failed)
        connection_reset(connection);
}

void pump_start(Connection *connection)
{
    if (connection_is_inspected(connection))
        connection->hub->inspector->start(connection);
    else if (connection->opening.size > 0 && !release_opening(connection, false))
        connection_reset(connection);
    else
        pump_watch_sockets(connection, socket_changed);
}
