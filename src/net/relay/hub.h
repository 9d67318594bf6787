/* What the parts of the relay share. All of it belongs to the thread of the event loop. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "base/pack.h"
#include "net/relay/denials.h"
#include "net/relay/flow.h"
#include "policy/network/upstream.h"
#include "policy/network/verdict.h"

struct Hub;
struct Connection;

/* The part that ends TLS and reads requests. Only hutch-relay-tls has one; see tls/session.h. */
typedef struct {
    int (*begin)(struct Hub *hub);                         /* once the first rules are in */
    int (*configure)(struct Hub *hub, Unpacker *settings); /* with the rest of RELAY_SETTINGS */
    void (*start)(struct Connection *connection);          /* in place of the pump */
    void (*release)(struct Connection *connection);
} Inspector;

typedef struct Hub {
    struct event_base *events;
    const Inspector *inspector; /* or NULL */
    Rules rules;
    Upstreams upstreams;
    bool bad_proxy; /* the host's proxy cannot be used, so no host may be allowed */
    Error why_bad_proxy;
    VEC(int) host_ports;
    uint64_t ask_us; /* as in the NetworkPlan */
    Denials denials;
    uint64_t predecessors; /* relays of this sandbox that have died */

    int syns; /* SOCKET_SYNS, or -1 */
    LIST_HEAD(, Entrance) entrances;
    bool stopping;

    /* These exist once it is awake. */
    bool awake;
    int broker; /* -1 if there is none, as with network_open_proxy */
    struct Names *names;
    Pipes pipes;
    LIST_HEAD(, Connection) connections;
    size_t connection_count;
    size_t connection_limit;
} Hub;

/*
 * Most commands never use the network, so the relay starts its broker and confines itself only
 * when the sandbox first stirs. Call this before reading anything that came from there. A relay
 * that cannot confine itself exits.
 */
void hub_wake(Hub *hub);

/* Judges what a program asked for, and records a refusal. */
bool hub_permits(Hub *hub, const Endpoint *target);

static inline struct timeval timeval_from_ms(int ms)
{
    return (struct timeval){ms / 1000, ms % 1000 * 1000};
}
