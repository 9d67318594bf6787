/* On the event loop: from a request that libevent has read to a worker, and its reply back. */
#pragma once

#include "http/clients.h"

void dispatch_request(Site *site, Clients *clients, struct evhttp_request *request);
/* Sends on whatever the workers have made. */
void dispatch_news(Site *site, const Clients *clients);
