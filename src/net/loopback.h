/* Ports on the loopback inside that lead to the host's. The relay and its owner both hold them. */
#pragma once

#include "policy/network/verdict.h"

/* The address and port that a socket listens on. -1 with errno set. */
static inline int loopback_place(int socket, Endpoint *place)
{
    SocketAddress address = {0};
    if (getsockname(socket, &address.any, &(socklen_t){sizeof address}) < 0)
        return -1;
    *place = (Endpoint){0};
    place->address = address_from_socket(&address, &place->port);
    return 0;
}

static inline bool loopback_serves(const Endpoint *place, const Rule *rule)
{
    return rule_is_loopback_port(rule) && place->port == rule->port &&
           rule_covers_host(rule, place);
}

static inline bool loopback_is_wanted(const Endpoint *place, const Rules *rules)
{
    vec_each (rule, &rules->allow)
        if (loopback_serves(place, rule))
            return true;
    return false;
}
