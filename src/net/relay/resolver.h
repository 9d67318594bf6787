/* The sockets of the name server that the sandbox asks. answers.h has what it says. */
#pragma once

#include "net/relay/hub.h"

/* Takes the socket: the one for datagrams, or the listener for answers that do not fit in one. */
int resolver_start(Hub *hub, int socket);
