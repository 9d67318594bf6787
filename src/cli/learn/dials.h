/*
 * Where a command has connected. A rule should name the host and not its address, so the answers of
 * the name server and the requests to a proxy are read as they pass.
 */
#pragma once

#include <sys/types.h>

#include "policy/network/endpoint.h"
#include "policy/policy.h"

/* A socket of the command's. */
typedef struct {
    int fd;
    ino_t inode;
} Channel;

typedef enum {
    PEER_OTHER,
    PEER_NAME_SERVER,
    PEER_PROXY,
} Peer;

typedef struct {
    Channel channel;
    Peer peer;
} Watched;

/* A thread that is reading from the name server. */
typedef struct {
    pid_t thread;
    uint64_t buffer;
} Reader;

enum {
    MAX_WATCHED = 256
};

typedef struct {
    Watched watched[MAX_WATCHED]; /* the latest */
    size_t watched_count;
    VEC(Reader) readers;
    VEC(Endpoint) answers; /* each has a name and an address */
    VEC(Endpoint) dialled; /* each has a port, and a name or an address or both */
    VEC(int) own_ports;
} Dials;

/* For a connect, or a sendto. `type` is SOCK_STREAM or the like. */
void dials_note_peer(Dials *dials, Channel channel, const SocketAddress *address, int type);
void dials_note_server(Dials *dials, const SocketAddress *address);
void dials_note_answer(Dials *dials, const uint8_t *message, size_t size);
void dials_note_request(Dials *dials, const char *text);

bool dials_may_watch(const Dials *dials, int fd);
Peer dials_peer(const Dials *dials, Channel channel);

/* Adds the --allow-host and --host-port that the policy lacks. */
int dials_propose(const Dials *dials, Policy *policy, Error *err);
void dials_free(Dials *dials);
