/* The servers of this host. */
#pragma once

#include <stdbool.h>

/* Whether a TCP server can be reached at this port of the loopback. It makes no connection. */
bool host_listens_on(int port);
