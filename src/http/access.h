/* Keeping web pages out: those of other origins, and those whose name was rebound to us. */
#pragma once

#include "http/site.h"

/* `host` is as in the header, with or without a port. The error is "forbidden". */
int access_check_host(const Site *site, const char *host, Error *err);
/* `origin` is NULL if the request has none. */
int access_check_origin(const Site *site, const char *origin, const char *host, Error *err);
/* Whether --allow-origin names it. */
bool access_names_origin(const Site *site, const char *origin);

#define fail_unauthorized(err)                                                                     \
    (fail(err, "unauthorized", "the token is missing or wrong"),                                   \
     with_fix(err, "send `Authorization: Bearer TOKEN`, or the token as a Basic password"))
