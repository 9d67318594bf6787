/* The sockets on which the relay waits for work. */
#pragma once

#include "net/relay/hub.h"
#include "wire/network.h"

/* Takes the socket. `port` is the one inside, for SOCKET_PUBLISHED. */
int entrance_add(Hub *hub, SocketRole role, int socket, int port);
/*
 * For a relay that is awake: opens and closes ports inside to suit rules that are about to hold.
 * A failure closes none.
 */
int entrances_follow_rules(Hub *hub, const Rules *rules, Error *err);
