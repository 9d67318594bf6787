/*
 * Which hosts the first bytes of a stream ask for. One address often serves many sites, and the
 * TLS server name or the HTTP Host then chooses among them.
 */
#pragma once

#include "net/relay/message.h"
#include "policy/network/endpoint.h"

enum {
    OPENING_MAX_SIZE = HEAD_MAX_SIZE
};

typedef enum {
    OPENING_UNSURE,  /* it may yet become TLS or HTTP; no server acts on as little as this */
    OPENING_PARTIAL, /* it is TLS or HTTP, and must be held back until there is more */
    OPENING_READ,    /* `hosts` has all that it names, which for another protocol is none */
    OPENING_BAD,     /* it is TLS or HTTP, and what it names cannot be told */
} OpeningState;

typedef struct {
    OpeningState state;
    Endpoint hosts[2]; /* only the target of a CONNECT keeps its port */
    size_t host_count;
} Opening;

/* With OPENING_MAX_SIZE bytes or more, the state is OPENING_READ or OPENING_BAD. */
Opening opening_read(Slice bytes);
