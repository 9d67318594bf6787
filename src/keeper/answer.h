/* Finding a request's function, an Operation's or a Service's, and sending what it gives. */
#pragma once

#include "keeper/server.h"
#include "wire/frame.h"

/* The JSON of a LINK_ASK, if it is from this version of hutch. */
json_t *question_read(const KeeperSite *site, const Frame *frame, Error *err);
/* `message` is that JSON. */
void answer_request(const KeeperSite *site, int socket, const json_t *message, Frame *frame);
/* For a LINK_TICKET. */
void answer_ticket(const KeeperSite *site, int socket, const Frame *frame);
