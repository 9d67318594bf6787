/* Carrying a Connection whose two sockets are connected, until both directions have ended. */
#pragma once

#include "net/relay/connection.h"
#include "net/relay/opening.h"

/* With `watching` set, what the client sends first must name allowed hosts alone. */
void pump_start(Connection *connection);

/* Judges an opening that is OPENING_READ or OPENING_BAD, and records a refusal. */
bool pump_permits_opening(Connection *connection, const Opening *opening);
