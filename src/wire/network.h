/* The network as it looks from inside. The init and the relay both read this header. */
#pragma once

#include "base/util.h"

/*
 * These lie in 198.18.0.0/15, which is set aside for tests and routed nowhere. The sandbox's own
 * address is the source of every connection that leaves it; a stand-in is given for each name.
 */
#define INSIDE_ADDRESS 0xc613fffeU /* 198.19.255.254 */
#define FIRST_STAND_IN 0xc6138001U /* 198.19.128.1 */
#define LAST_STAND_IN 0xc613fffdU

enum {
    RESOLVER_PORT = 53,
    /* Above the ports that the kernel hands out, and none that servers like. */
    PROXY_PORT = 61128,
    MAX_FORWARDED_PORTS = 128,                    /* in each direction */
    MAX_LOOPBACK_PORTS = 2 * MAX_FORWARDED_PORTS, /* a --host-port is one for each family */
};

/* What a socket that is handed to the relay is for. It is the type of the frame that carries it. */
typedef enum {
    SOCKET_SYNS = 1, /* raw: receives the first packet of each connection that is to leave */
    SOCKET_RESOLVER,
    SOCKET_PROXY,
    SOCKET_LOOPBACK,  /* listens inside, for the same address and port on the host */
    SOCKET_PUBLISHED, /* listens on the host; the body is the port inside */
    SOCKETS_DONE,     /* carries none: the relay has them all */
} SocketRole;

/* The init's `setup` is an array of these. */
typedef struct {
    uint8_t address[16]; /* an Address */
    int port;
} LoopbackPort;
