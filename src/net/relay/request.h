/* A Connection whose first HTTP request must be read before it can be sent on its way. */
#pragma once

#include "net/relay/connection.h"

/*
 * If it has no target yet, the client is one of our proxy, and the request names it. Otherwise
 * the client takes us for the server, and the request is for the host's proxy.
 */
void request_read(Connection *connection);
