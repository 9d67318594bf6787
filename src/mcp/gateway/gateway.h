/* The MCP servers of a running workspace, as its keeper holds them. For many threads at once. */
#pragma once

#include "tools/toolbox.h"
#include "workspace/store.h"

typedef struct Gateway Gateway;

/* Reads the stored list, and starts no server. Both must outlive it. */
Gateway *gateway_new(const Store *store, Sandbox *sandbox, Error *err);
/* No call may be running. */
void gateway_free(Gateway *gateway);
ToolSource gateway_source(Gateway *gateway);

/* Reads the stored list again. Servers that are gone or changed have ended when it returns. */
int gateway_reload(Gateway *gateway, Error *err);
/* What upstream_describe says, by name. With `start`, once each has started or failed to. */
json_t *gateway_describe(Gateway *gateway, bool start, int cancel_fd);
/* Starts one server, and gives its entries of tools/list. */
json_t *gateway_server_tools(Gateway *gateway, const char *name, int cancel_fd, Error *err);
/* The descriptor for gateway_watch. */
int gateway_add_watcher(Gateway *gateway, Error *err);
