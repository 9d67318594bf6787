/* Where a connection is to go: a name or an address, and a port, in one spelling. */
#pragma once

#include "policy/network/address.h"

enum {
    HOST_MAX_LENGTH = 253,
    PORT_MAX = 65535,
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

typedef struct {
    /* Lower-case letters, digits, "-", "_" and dots between labels. Empty for an address. */
    char name[HOST_MAX_LENGTH + 1];
    Address address;
    int port; /* 0 if none is given */
} Endpoint;

typedef struct {
    char text[HOST_MAX_LENGTH + sizeof "*.[]/128:65535"];
} EndpointText;

static inline bool port_is_web(int port)
{
    return port == PORT_HTTP || port == PORT_HTTPS;
}

static inline Endpoint endpoint_at(Address address, int port)
{
    return (Endpoint){.address = address, .port = port};
}

/*
 * Reads a host without a port. Whatever a resolver would take for an address becomes one, so
 * 0x7f.1 and 2130706433 are never judged as names.
 */
bool endpoint_parse_host(const char *text, size_t size, Endpoint *out);
/* Reads HOST, HOST:PORT or [IPV6]:PORT. */
bool endpoint_parse(const char *text, size_t size, Endpoint *out);
/* The port is left out if it is 0. */
EndpointText endpoint_text(const Endpoint *endpoint);
/* Whether it is "localhost" or a loopback address. */
bool endpoint_is_loopback(const Endpoint *endpoint);
/* Whether `name` is a subdomain of `domain`, at any depth. */
bool name_is_under(const char *name, const char *domain);

/* Digits alone, up to `most`; else -1. */
int decimal_parse(const char *text, size_t size, int most);
