#include "net/relay/route.h"

#include "net/relay/ask.h"
#include "net/relay/broker.h"
#include "net/relay/dial.h"
#include "net/relay/pump.h"
#include "net/relay/request.h"
#include "wire/network.h"

enum {
    JOIN_MS = 10000
};

static void carry(Connection *connection, DialResult result)
{
    if (result == DIAL_CONNECTED)
        pump_start(connection);
    else
        connection_reset(connection);
}

static void joined(Connection *connection, bool timed_out)
{
    if (timed_out)
        connection_reset(connection);
    else if (connection->sides[SERVER].fd < 0)
        request_read(connection);
    else
        pump_start(connection);
}

static void let_in(Connection *connection)
{
    int fd = broker_answer(connection->hub->broker, &connection->syn);
    connection->sides[CLIENT].fd = fd;
    if (fd >= 0)
        connection_wait(connection, fd, EV_WRITE, JOIN_MS, joined);
    else if (errno ==
             EADDRNOTAVAIL) /* an old connection has these ports; the SYN will come again */
        connection_close(connection);
    else
        connection_reset(connection);
}

/* The client waits until now, so that its connect fails if ours did. */
static void answer_syn(Connection *connection, DialResult result)
{
    if (result == DIAL_CONNECTED)
        let_in(connection);
    else
        connection_reset(connection);
}

static Connection *new_ruled(Hub *hub, int client, const Endpoint *target)
{
    Connection *connection = connection_new(hub, client);
    if (connection) {
        connection->target = *target;
        connection->ruled = connection->watching = true;
    }
    return connection;
}

static void judge_syn(Connection *connection, bool timed_out UNUSED)
{
    Hub *hub = connection->hub;
    const Endpoint *target = &connection->target;
    if (ask_hold(connection, judge_syn))
        return;
    connection->ruled = connection->watching = hub_permits(hub, target);
    if (!connection->ruled)
        connection_reset(connection);
    /* Proxies commonly refuse a tunnel to port 80, and want to be handed the request. */
    else if (target->port == PORT_HTTP && upstreams_choose(&hub->upstreams, target, true))
        let_in(connection);
    else
        dial_target(connection, answer_syn);
}

void route_syn(Hub *hub, const Syn *syn)
{
    if (connections_have_syn(hub, syn))
        return;
    Connection *connection =
        syn->port && syn->address != INSIDE_ADDRESS ? connection_new(hub, -1) : NULL;
    if (!connection) {
        syn_refuse(hub->syns, syn);
        return;
    }
    connection->syn = *syn;
    connection->target = endpoint_at(address_from_ipv4(syn->address), syn->port);
    names_reveal(hub->names, &connection->target);
    judge_syn(connection, false);
}

void route_by_rules(Hub *hub, int client, const Endpoint *target)
{
    Connection *connection = new_ruled(hub, client, target);
    if (connection && hub_permits(hub, target))
        dial_target(connection, carry);
    else if (connection)
        connection_reset(connection);
}

void route_proxy_client(Hub *hub, int client)
{
    Connection *connection = connection_new(hub, client);
    if (connection)
        request_read(connection);
}

static void forward(Hub *hub, int client, int port, bool inwards)
{
    Connection *connection = connection_new(hub, client);
    if (!connection)
        return;
    connection->target = endpoint_at(ADDRESS_LOCALHOST, port);
    connection->inwards = inwards;
    dial_localhost(connection, carry);
}

void route_host_port(Hub *hub, int client, int port)
{
    forward(hub, client, port, false);
}

void route_inwards(Hub *hub, int client, int port)
{
    forward(hub, client, port, true);
}
