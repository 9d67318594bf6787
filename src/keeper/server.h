/* The keeper's socket, and the threads that serve its requests. A process has one server. */
#pragma once

#include "workspace/service.h"

enum {
    SERVER_MAX_REQUESTS = 512, /* at once */
    SERVER_MAX_SERVICES = 16,
};

/* What requests are served from. It does not change while the server runs. */
typedef struct {
    Keeper keeper;
    json_t *record;                    /* as it was at the start */
    void *states[SERVER_MAX_SERVICES]; /* for each of `services` */
} KeeperSite;

/*
 * Takes requests on `first`, a connection, and on the socket; they wait for server_ready.
 * It stops on TERM, INT or HUP, when asked to, when `owner` (a process_watch, or -1) ends, and when
 * nobody waits for the start any more. Needs LOCK_KEEPER.
 */
int server_start(const KeeperSite *site, int first, int owner, Error *err);
/* Sends a notice to those who wait for the start, once there is one. Takes the reference. */
void server_announce(json_t *notice);
/* The start is over. `failure` is NULL if it went well. */
void server_ready(const Error *failure);

/* sandbox_hold. If its idle time has just run out, we stop, and clients ask another keeper. */
int server_hold(Sandbox *sandbox, Error *err);

/* Becomes readable, and stays so, once it should stop. */
int server_stop_fd(void);
/* Takes no further request. */
void server_stop(void);
/* Cancels the requests that still run, and waits for them. */
void server_drain(void);
/* Tells those who asked for the stop that it is done. */
void server_confirm_stop(void);
