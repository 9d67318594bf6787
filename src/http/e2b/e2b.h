/*
 * E2B's API, as a translation onto workspaces. This is what the rest of the server needs of it.
 *
 *   API_E2B         REST        create.c, list.c, sandboxes.c, snapshots.c; lifecycle.c keeps time
 *   API_E2B_ENVD    REST        files.c
 *                   Connect     filesystem.c, watch.c, process.c; commands.c carries the output
 *   API_E2B_CELLS   JSON lines  cells.c
 *   API_E2B_PORT    a proxy     port.c
 *
 * A sandbox is a served workspace with the section "e2b" in its record (lifecycle.h). What the
 * server holds of it in memory is a Live (live.h).
 */
#pragma once

#include "http/routes.h"
#include "workspace/store.h"

enum {
    E2B_MAX_ROUTES = 48,
};

/* Where in which sandbox a request is going. */
typedef struct {
    char sandbox[STORE_MAX_NAME + 1];
    int port;
    const char *domain; /* the rest of a Host of the form PORT-SANDBOX.DOMAIN, or NULL */
} E2bAddress;

const E2bAddress *call_address(const HttpCall *call);

extern const HttpRoute e2b_routes[]; /* ends with {0} */

/* access.c. These run in libmicrohttpd's thread, before the query is decoded. */

Api e2b_identify(const HttpCall *call, const char *path, E2bAddress *address);
/* A signed URL tells its sandbox only by its signature, so this may complete the address. */
bool e2b_has_token(const HttpCall *call, Api api, const char *path, E2bAddress *address);

/* errors.c */

/* Makes the reply that E2B's clients turn into the fitting exception. */
void e2b_refuse(HttpCall *call, Api api, const Error *err);
/* Ends a Connect stream that has begun with the error. False if the stream is of another kind. */
bool e2b_end_stream(HttpCall *call, const Error *err);

#define fail_not_served(err, ...)                                                                  \
    (fail(err, "not_served", "hutch does not serve this part of E2B's API: " __VA_ARGS__),         \
     with_fix(err, "docs/e2b.md lists what it serves"))

/* lifecycle.c */

/* Sets Site.e2b, and starts the thread that ends sandboxes whose time is up. */
int e2b_open(Site *site, Error *err);
void e2b_stop_timing(Site *site);
/* No request may be running, and the workspaces must have been stopped. */
void e2b_close(Site *site);
