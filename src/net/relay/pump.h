/* Carrying a Connection whose two sockets are connected, until both directions have ended. */
#pragma once

#include "net/relay/connection.h"
#include "net/relay/opening.h"

/*
 * With `watching` set, what the client sends first must name allowed hosts alone. A Connection that
 * is inspected goes to the Inspector instead.
 */
void pump_start(Connection *connection);
/* Readies both sockets, and calls `changed` with the Connection on each edge; else resets it. */
void pump_watch_sockets(Connection *connection, event_callback_fn changed);

/* Judges an opening that is OPENING_READ or OPENING_BAD, and records a refusal. */
bool pump_permits_opening(Connection *connection, const Opening *opening);
