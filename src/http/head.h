/* What a request's head decides: whether its body is read, who may ask, and which route answers. */
#pragma once

#include <microhttpd.h>

#include "http/exchange.h"

/* Makes a call of it. NULL if memory runs out. */
HttpCall *head_copy(Site *site, struct MHD_Connection *connection, const char *method,
                    const char *url);
/* Finds which API it speaks, and returns whether it has a token for that. */
bool head_identify(HttpCall *call);
/* Gives the most that the body may have. A stranger may send none. */
int head_check_sizes(const HttpCall *call, struct MHD_Connection *connection, bool has_token,
                     uint64_t *body_size, Error *err);
/* Returns 1 if the call has got its route, and 0 if it has been answered. */
int head_route(HttpCall *call, bool has_token, Error *err);
