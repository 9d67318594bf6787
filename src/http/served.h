/*
 * The workspaces that a server's clients may reach: those that a server made, and whose stored
 * policy is still exactly this one's. The user's other workspaces do not exist for them.
 */
#pragma once

#include "http/call.h"
#include "workspace/request.h"

/* The error is "no_workspace", or "ceiling" if its policy is another. */
Store *served_open(const Site *site, const char *name, Error *err);
/* The one at "{name}". */
Store *served_store(HttpCall *call, Error *err);
/* The same, started. */
Sandbox *served_sandbox(HttpCall *call, Error *err);

/* What a new workspace is made from. */
typedef struct {
    const Store *original; /* for a fork; NULL for an empty one */
    const char *tag;       /* NULL, or the original's snapshot to start from */
    json_t *variant;       /* NULL, or for an empty one: see variant.h */
} ServedOrigin;

/* Makes one, and does not start it. NULL gives a random name. */
Store *served_create(Site *site, const char *name, ServedOrigin from, Error *err);
int served_each(const Site *site, void (*act)(const Store *store, void *context), void *context,
                Error *err);
/* {"name", "state", "created"}: nothing about the host. */
json_t *served_describe(const Store *store);
json_t *served_list(const Site *site, Error *err);
/* Ends their processes, and keeps their files. */
void served_stop_all(const Site *site);

/* Waits for set-up steps too, unless the call is cancelled. */
int served_start(HttpCall *call, Sandbox *workspace, Error *err);
/* Takes the request, which may be NULL, and waits for its answer. Cancelling the call ends it. */
json_t *served_await(HttpCall *call, Request *request, Error *err);
