/* The name server that the sandbox asks. It gives stand-ins, and passes no question on. */
#pragma once

#include "net/relay/hub.h"

/* Takes the socket. */
int resolver_start(Hub *hub, int socket);
