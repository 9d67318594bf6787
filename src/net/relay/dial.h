/* Reaching a Connection's target, directly or through the host's proxy. */
#pragma once

#include "net/relay/connection.h"

typedef void (*DialDone)(Connection *connection, DialResult result);

/* For a target that the rules allow. Each address that it resolves to is judged in its turn. */
void dial_target(Connection *connection, DialDone done);
/* For the target's port on 127.0.0.1, or else on ::1. */
void dial_localhost(Connection *connection, DialDone done);
