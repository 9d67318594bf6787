/* One --allow-host or --deny-host. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "policy/network/endpoint.h"

enum {
    PORT_ANY = -1
};

typedef struct {
    const char *name; /* NULL for a range of addresses */
    bool subdomains;  /* the names under it, in place of itself */
    Address range;
    int bits;
    int port; /* or PORT_ANY; or 0, which allows 80 and 443 and denies every port */
} Rule;

/* Takes HOST[:PORT], *.DOMAIN[:PORT], ADDRESS/BITS[:PORT], a URL, or git's USER@HOST:PATH. */
int rule_parse(Arena *arena, const char *text, bool denies, Rule *out, Error *err);
/* The same spellings for one host, as `explain` takes it. */
int rule_parse_endpoint(const char *text, Endpoint *out, Error *err);
/* The one spelling, which rule_parse reads back. */
EndpointText rule_text(const Rule *rule);

/* Leaves the port out of account. */
bool rule_covers_host(const Rule *rule, const Endpoint *endpoint);
/*
 * Whether it names one port of one loopback address. That port then appears inside; a wider rule
 * leaves the sandbox's own loopback alone, and only lets names resolve to the host's.
 */
bool rule_is_loopback_port(const Rule *rule);
/* Like any name, "localhost" leads to the host's loopback only if that address is allowed too. */
bool rule_is_localhost(const Rule *rule);
