/* Finding a request's function, an Operation's or a Service's, and sending what it gives. */
#pragma once

#include "keeper/server.h"
#include "wire/frame.h"

/* `message` is the value of `frame`, whose descriptors it takes. */
void answer_request(const KeeperSite *site, int socket, const json_t *message, Frame *frame);
