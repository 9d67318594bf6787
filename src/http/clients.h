/*
 * The connections: how many there may be, how long each may take, and whether its client is still
 * there. libmicrohttpd does not know who has the token, and does not watch a suspended connection.
 */
#pragma once

#include <event2/event.h>
#include <microhttpd.h>

#include "http/exchange.h"

typedef struct Clients Clients;
typedef struct Client Client;

enum {
    /* Past --max-connections, this many are kept open to be told so. */
    SPARE_CONNECTIONS = 16,
};

/* NULL if memory runs out. */
Clients *clients_new(Site *site, struct event_base *base);
/* Comes after MHD_stop_daemon. */
void clients_free(Clients *clients);

/* For MHD_OPTION_NOTIFY_CONNECTION and MHD_OPTION_URI_LOG_CALLBACK. */
void clients_on_connection(void *clients, struct MHD_Connection *connection, void **client,
                           enum MHD_ConnectionNotificationCode code);
void *clients_on_request_line(void *clients, const char *url, struct MHD_Connection *connection);
/* NULL if there was no memory for it. */
Client *client_of(struct MHD_Connection *connection);
/* For libmicrohttpd's thread: the query as it was sent, from its "?" on; or "". */
const char *client_raw_query(const Client *client);
/* For that thread too. What has been written still arrives, and every later write fails. */
void client_stop_sending(const Client *client);
bool clients_are_draining(const Clients *clients);

/* The rest need the lock. */

/* From now on, each connection is closed as soon as it is idle. */
void clients_drain(Clients *clients);
void clients_drop_all(Clients *clients);
/* Makes the main thread's event loop return, while it drains. */
void clients_notify(Clients *clients);
/* Those that count against --max-connections. */
size_t clients_count(const Clients *clients);
bool clients_are_gone(const Clients *clients);

/* A request's head has come. The error is "busy" on a spare connection. */
int client_begin(Client *client, HttpCall *call, bool has_token, Error *err);
/* Cancels the call unless it is done, and clears its `client`. */
void client_end(Client *client);
bool client_has_left(const Client *client);
/* It has sent or taken something, so its time begins anew. */
void client_note_progress(Client *client);
/* The connection waits for the call's worker, and its time does not run. */
void client_suspend(Client *client);
/* Its time does not run until the next progress. */
void client_stop_clock(Client *client);
/* Does nothing for NULL, or if it is not suspended. */
void client_resume(Client *client);
