/* The proxies through which this host itself reaches the world, as its variables name them. */
#pragma once

#include "base/vec.h"
#include "policy/network/rule.h"

/* Where each variable's two spellings are in `proxy_names`. The lower-case one comes first. */
enum {
    PROXY_NAMES_PLAIN = 0,
    PROXY_NAMES_TUNNEL = 2,
    PROXY_NAMES_FALLBACK = 4,
    PROXY_NAMES_EXCEPTIONS = 6, /* all before these hold a proxy's URL */
    PROXY_NAME_COUNT = 8,
};

extern const char *const proxy_names[PROXY_NAME_COUNT];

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
