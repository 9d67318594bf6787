/*
 * Keeps a relay running. A thread of the sandbox's owner takes the sockets that the init makes,
 * which nobody could make again, and passes copies on. When the relay dies, it starts another with
 * the same sockets. Connections that arrive meanwhile wait in the sockets' queues.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "policy/network/endpoint.h"
#include "wire/network.h"

typedef struct Supervisor Supervisor;

/* Takes the body of RELAY_RULES. */
Supervisor *supervisor_new(Buf *rules, Error *err);
/*
 * Before the start. Takes the body of RELAY_SETTINGS. `link` gets the init's end of the socket on
 * which it hands over its own.
 */
int supervisor_configure(Supervisor *supervisor, Buf *settings, int *link, Error *err);
/* Takes a listener on the host, for this port inside. A relay that runs already is not told. */
int supervisor_publish(Supervisor *supervisor, int listener, int port, Error *err);
/*
 * Before the start, for a relay that ends TLS: starts its process now, so that it makes its
 * authority while the caller does other work. `vault` stays the caller's.
 */
int supervisor_begin_tls(Supervisor *supervisor, int vault, Error *err);
int supervisor_await_authority(Supervisor *supervisor, Buf *certificate, Error *err);
/* `hear` gets the body of each RELAY_EVENT, on the Supervisor's thread. */
int supervisor_start(Supervisor *supervisor, void (*hear)(void *context, const Buf *event),
                     void *context, Error *err);
/* Tells the relay to stop, and does not wait. */
void supervisor_wind_down(Supervisor *supervisor);
/* Returns once the relay has passed on what was last sent, and is gone. Takes NULL. */
void supervisor_stop(Supervisor *supervisor);

/* The clients' end of the relay's door. It stays the Supervisor's. */
int supervisor_door(const Supervisor *supervisor);
/* Exchanges `rules` with those that the next relay would start with. */
void supervisor_swap_rules(Supervisor *supervisor, Buf *rules);
/* Closes our copy of each SOCKET_LOOPBACK that is not needed, which frees its port inside. */
void supervisor_prune(Supervisor *supervisor,
                      bool (*is_needed)(const Endpoint *place, const void *context),
                      const void *context);
