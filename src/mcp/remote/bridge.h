/*
 * The client's side of MCP's transports over HTTP. It takes the messages that a stdio server would
 * read, and prints those that one would write. Every request gets an answer: what keeps it from
 * the server's own becomes an error with the code RPC_REMOTE_ERROR.
 *
 *     streamable, with a session   POST each message; GET for notices and to resume; DELETE at the
 * end streamable, stateless        POST each request; closing its connection cancels it HTTP with
 * SSE, the old one   one GET carries all answers, and first says where to POST
 */
#pragma once

#include "base/json.h"

typedef struct Bridge Bridge;

/* `settings` is {"url", "headers"?, "transport"?, "hidden"?}. Nothing is sent yet. */
Bridge *bridge_new(const json_t *settings, Error *err);
/* Ends the session, if the server takes that at once. */
void bridge_free(Bridge *bridge);

void bridge_send(Bridge *bridge, json_t *message);
/* Works until `input` is readable. No failure of the server's makes it fail. */
int bridge_run(Bridge *bridge, int input, Error *err);
