/* The proxies through which this host itself reaches the world, as its variables name them. */
#pragma once

#include "base/vec.h"
#include "policy/network/rule.h"

typedef struct {
    Endpoint server;           /* its port is 0 if there is no such proxy */
    const char *authorization; /* a whole Proxy-Authorization line, or "" */
} Upstream;

/* Start it as {0}. */
typedef struct {
    Arena arena;
    Upstream plain;  /* for requests in plain HTTP */
    Upstream tunnel; /* for all else */
    VEC(Rule) exceptions;
} Upstreams;

/* Picks out the NAME=VALUE entries that bear on proxies. `environment` ends with NULL. */
void upstreams_select(const char *const *environment, Strings *out);
int upstreams_read(Upstreams *upstreams, const Strings *variables, Error *err);
void upstreams_free(Upstreams *upstreams);

/* NULL if the connection is to be made directly. */
const Upstream *upstreams_choose(const Upstreams *upstreams, const Endpoint *target, bool plain);
