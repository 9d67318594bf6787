/* What it takes to get a server going: its command, the greeting, and its list of tools. */
#pragma once

#include "mcp/gateway/catalog.h"
#include "mcp/gateway/peer.h"
#include "mcp/gateway/remote.h"

/* `server` is in the stored form of config.h. */
uint64_t launch_start_patience_us(const json_t *server);
uint64_t launch_call_patience_us(const json_t *server, const Plan *plan);

/* For the peer's driver. `remote` may be NULL. Follow it with peer_end, also when it fails. */
int launch_server(Peer *peer, Sandbox *sandbox, const json_t *server, const Remote *remote,
                  uint64_t deadline_us, Error *err);
/* Gives the failure of a start the likeliest way out, unless it has one. */
void launch_suggest_fix(const json_t *server, Error *err);
int launch_fetch_tools(Peer *peer, const json_t *server, const char *prefix, uint64_t deadline_us,
                       Catalog *catalog, Error *err);
