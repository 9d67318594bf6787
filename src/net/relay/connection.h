/*
 * One connection through the relay. route.c and request.c decide where it goes, dial.c gets there,
 * and pump.c carries it. Each of their steps ends by starting the next, by waiting, or by ending
 * the Connection, which no caller may touch afterwards.
 */
#pragma once

#include "net/relay/hub.h"
#include "net/relay/names.h"
#include "net/relay/syn.h"

enum {
    MAX_CONNECTIONS = 4096
};

typedef enum {
    CLIENT,
    SERVER,
} SideId;

typedef struct {
    int fd; /* or -1 */
    struct event event;
    Flow flow;   /* from this side to the other */
    bool dry;    /* all that it has sent is passed on */
    bool ended;  /* nothing more will come from it */
    bool broken; /* it was reset, or stopped answering */
} Side;

typedef enum {
    DIAL_CONNECTED,
    DIAL_REFUSED, /* by the rules, or by the host's proxy; it has been recorded */
    DIAL_FAILED,
} DialResult;

typedef struct Connection Connection;
typedef void (*Step)(Connection *connection, bool timed_out);

typedef struct {
    void (*done)(Connection *connection, DialResult result);
    bool plain; /* a request in plain HTTP, which the host's proxy takes without a tunnel */
    const Upstream *upstream;
    Waiter waiter;
    Addresses addresses;
    size_t next;
    Endpoint refused; /* the first address that the rules refused, if its port is not 0 */
    Address peer;     /* the one last tried */
    bool tried;
    VerdictText problem; /* in words, for a proxy's client */
} Dial;

struct Connection {
    LIST_ENTRY(Connection) link;
    Hub *hub;
    Side sides[2];
    Syn syn; /* its port is 0 if the client came by the proxy */
    Endpoint target;
    bool ruled;   /* the host rules apply, as they do not to --host-port and --publish */
    bool inwards; /* the server is in the sandbox */
    bool is_held; /* it waits for an answer; see ask.h */
    bool was_held;
    Dial dial;
    struct Session *session;  /* once an Inspector has it */
    bool carries_one_request; /* it is a plain request to our proxy */

    Buf opening;   /* what the client has sent, until it is known what that asks for */
    size_t passed; /* how much of it has gone on */
    bool watching;

    struct event wait;
    Step step;
    uint64_t give_up_us; /* once a side is broken */
};

/*
 * SO_LINGER with no time. Each socket has it until it is closed in good order, so that if the relay
 * is killed, a stream that was cut short ends with a reset and not as if it were complete.
 */
void socket_reset_on_close(int fd, bool resets);

/* Takes `client`, which may be -1. Past the limit, the refusal is recorded and the result NULL. */
Connection *connection_new(Hub *hub, int client);
/* Closes it in good order. */
void connection_close(Connection *connection);
/* So that both ends see a failure. */
void connection_reset(Connection *connection);

/*
 * Replaces any earlier wait. `what` is EV_READ or EV_WRITE; with an `fd` of -1 it is 0.
 * Returns false if it could not, and has reset the Connection.
 */
bool connection_wait(Connection *connection, int fd, short what, int timeout_ms, Step step);
/* Adds what has arrived, up to `most` in all. Returns as recv does. */
ssize_t connection_receive(int fd, Buf *into, size_t most);

/* Whether its requests must be read, for a secret or for a rule. */
bool connection_is_inspected(const Connection *connection);

/* Whether the kernel has sent this SYN before. */
bool connections_have_syn(const Hub *hub, const Syn *syn);
/* Whether any still has something to carry out of the sandbox. */
bool connections_are_sending(const Hub *hub);
/* For the relay's end. Only those whose last bytes have gone out are closed in good order. */
void connections_end(Hub *hub);
/* Resets those that the rules no longer allow. */
void connections_review(Hub *hub);
