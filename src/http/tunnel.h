/*
 * A connection that goes on in another protocol, such as WebSocket. libmicrohttpd sends the reply's
 * head and then lends us the socket, on which the call's worker carries the bytes both ways.
 */
#pragma once

#include "http/call.h"

struct MHD_Response;

/*
 * For a handler that has added the reply's headers. Answers 101, and joins the client to `peer`
 * until either ends. `from_peer` is what has been read from that already.
 */
int call_tunnel(HttpCall *call, int peer, Buf *from_peer, Error *err);

/* For dispatch.c. NULL if memory runs out. */
struct MHD_Response *tunnel_response(HttpCall *call);
