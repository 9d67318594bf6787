/* libmicrohttpd's side of a call: it hands the request to a worker, and sends the reply. */
#pragma once

#include "http/clients.h"

/* Serves on the listening socket, in a thread of its own. NULL, with errno set, if it cannot. */
struct MHD_Daemon *dispatch_start(Site *site, int socket);
