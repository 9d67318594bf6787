/*
 * One server behind the gateway, from its first use until it is removed. A thread of its own
 * starts it, again after each crash that a call follows. Many threads may use these at once.
 */
#pragma once

#include "tools/tool.h"
#include "workspace/store.h"

typedef struct Upstream Upstream;

/* Called on the server's thread: its tools have changed, or (with a cause) it failed to start. */
typedef void (*UpstreamListener)(void *context, const Error *failure);

/* Starts nothing. `server` is in the stored form of config.h. */
Upstream *upstream_new(const char *name, const json_t *server, const Store *store, Sandbox *sandbox,
                       UpstreamListener listener, void *context, Error *err);
Upstream *upstream_retain(Upstream *upstream);
/* The last one must come after upstream_close. */
void upstream_release(Upstream *upstream);
/* Ends the server for good, and returns once it is gone. Only one thread calls it. */
void upstream_close(Upstream *upstream);

const char *upstream_name(const Upstream *upstream);
bool upstream_is(const Upstream *upstream, const json_t *server);
bool upstream_owns(const Upstream *upstream, const char *tool);

/* Starts it unless it runs. A mere listing is content with known tools, or a recent failure. */
void upstream_start(Upstream *upstream, bool for_listing);
/* Waits until it has started or failed, or for this long (unless 0) since the start began. */
void upstream_await(Upstream *upstream, uint64_t patience_us, int cancel_fd);
/* After these two: fails with the cause and the end of the log, unless it runs. */
int upstream_check(Upstream *upstream, Error *err);

/* Appends its entries of tools/list. */
void upstream_add_tools(Upstream *upstream, json_t *tools);
/* Gives a reply whatever goes wrong, but NULL if the server runs and has no such tool. */
json_t *upstream_call(Upstream *upstream, const ToolCall *call);
/* {"state", "tools", "error", "log"} */
json_t *upstream_describe(Upstream *upstream);
