/* One --allow-host or --deny-host. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "policy/network/endpoint.h"

enum {
    PORT_ANY = -1
};

typedef struct {
    const char *name; /* NULL for a range of addresses; empty for "*" */
    bool subdomains;  /* the names under it, in place of itself */
    Address range;
    int bits;
    int port;               /* or PORT_ANY; or 0, which allows 80 and 443 and denies every port */
    const char *implied_by; /* the --secret or --allow-http that it comes from, if one does */
} Rule;

/* Takes HOST, *.DOMAIN, * or ADDRESS/BITS, each with a :PORT; a URL; or git's USER@HOST:PATH. */
int rule_parse(Arena *arena, const char *text, bool denies, Rule *out, Error *err);
/* The same spellings for one host, as `explain` takes it. */
int rule_parse_endpoint(const char *text, Endpoint *out, Error *err);
/* The one spelling, which rule_parse reads back. */
EndpointText rule_text(const Rule *rule);

/* Leaves the port out of account. */
bool rule_covers_host(const Rule *rule, const Endpoint *endpoint);
/* A port of 0 asks whether it allows any. */
bool rule_allows_port(const Rule *rule, int port);
/* Whether, as a denial, it covers this host and port. */
bool rule_denies(const Rule *rule, const Endpoint *target);
/* Whether every host of `rule` is one of `wider`'s. */
bool rule_is_within(const Rule *rule, const Rule *wider);
/*
 * Whether it names one port of one loopback address. That port then appears inside; a wider rule
 * leaves the sandbox's own loopback alone, and only lets names resolve to the host's.
 */
bool rule_is_loopback_port(const Rule *rule);
/* Like any name, "localhost" leads to the host's loopback only if that address is allowed too. */
bool rule_is_localhost(const Rule *rule);
/* For --secret and the rules for requests, where "localhost" means the host's 127.0.0.1. */
int rule_take_localhost(Rule *rule, bool denies, Error *err);
