/* The ways into the relay. Those that are given a `client` take it. */
#pragma once

#include "net/relay/hub.h"
#include "net/relay/syn.h"

void route_syn(Hub *hub, const Syn *syn);
/* For a port of the host's loopback that a rule names. */
void route_by_rules(Hub *hub, int client, const Endpoint *target);
void route_proxy_client(Hub *hub, int client);
void route_host_port(Hub *hub, int client, int port);
void route_inwards(Hub *hub, int client, int port);
