/* What the bridge does with each thing that the server sends. */
#pragma once

#include "mcp/remote/exchange.h"

/* The two calls of a running transfer. The context is its Exchange. */
void replies_on_open(void *context);
void replies_on_event(void *context, const SseEvent *event);
/* Its transfer has ended: with a whole reply, unless `broken` has a code. */
void replies_on_end(Exchange *exchange, const Error *broken);
