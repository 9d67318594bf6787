/* What clients.c, which accepts connections, shares with client.c, which follows one. */
#pragma once

#include "http/clients.h"
#include "http/preview.h"

enum {
    SECOND_US = 1000 * 1000,
    /* When draining begins, a request may be on its way. */
    LAST_CHANCE_US = 100 * 1000,
};

typedef enum {
    PHASE_NEW,      /* libevent has yet to make a connection of the socket */
    PHASE_RESUMING, /* the next request had arrived before the last reply was out */
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_REPLY,
    PHASE_REFUSED, /* taken away from libevent */
    PHASE_DOOMED,
} Phase;

struct Client {
    Clients *clients;
    struct bufferevent *stream;
    struct evhttp_connection *connection;
    struct event *timer;
    int fd;
    Phase phase;
    uint64_t since_us; /* when it began to wait for this request */
    Preview preview;
    bool is_known;  /* it has shown the token */
    uint64_t share; /* of Clients.bodies */
    HttpCall *call;
    TAILQ_ENTRY(Client) link;
};

struct Clients {
    Site *site;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL once it drains */
    struct event *pause;
    TAILQ_HEAD(, Client) all; /* by since_us */
    size_t count;
    VEC(Client *) by_fd;
    uint64_t bodies; /* the size that has been declared for those in memory */
};

static inline struct timeval as_timeval(uint64_t us)
{
    return (struct timeval){(time_t)(us / SECOND_US), (suseconds_t)(us % SECOND_US)};
}

/* Hooks into its `connection`. If that fails, close it. */
bool client_watch(Client *client);
void client_await_request(Client *client);
/* Reads the request that had arrived before the last reply was out. */
void client_resume(Client *client);
/* Takes the connection away from libevent, and answers with the error. */
void client_refuse(Client *client, const Error *err);
/* Whether it waits for a request of which nothing has arrived. */
bool client_is_idle(const Client *client);

void client_allow_time(Client *client, uint64_t us);
/* For what cannot be done inside a callback of libevent's. */
void client_continue_soon(Client *client, Phase phase);
