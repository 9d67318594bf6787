/*
 * The connections: how many there may be, how long each may take, and how much it may have us
 * buffer. libevent 2.1 bounds none of that by who is asking. Only the event loop uses these.
 */
#pragma once

#include <event2/event.h>

#include "http/exchange.h"

typedef struct Clients Clients;
typedef struct Client Client;

/* Accepts on the socket, which it takes also when it fails, and hands `http` the connections. */
Clients *clients_new(Site *site, struct event_base *base, struct evhttp *http, int socket,
                     Error *err);
/* Comes after evhttp_free. */
void clients_free(Clients *clients);

/* Accepts no more, and closes each connection as soon as it is idle. */
void clients_drain(Clients *clients);
bool clients_are_draining(const Clients *clients);
void clients_close_all(Clients *clients);
size_t clients_count(const Clients *clients);

/*
 * libevent has read the whole request of this call. If its client goes away before client_let_go,
 * the call is cancelled and its `client` cleared.
 */
void client_begin(Clients *clients, HttpCall *call);
/* The call needs the client no more, and the reply has yet to be handed to libevent. */
void client_let_go(Client *client);
/* Closes the connection at once, and frees the Client. */
void client_close(Client *client);
