/* The one table of routes. openapi.json describes those of API_OWN, and a test keeps them equal. */
#pragma once

#include "http/call.h"
#include "workspace/operation.h"

/* Each has threads and a queue of its own, so that no kind of request can starve another. */
typedef enum {
    LANE_JOBS,  /* a fresh sandbox each, which the runner admits when there is room */
    LANE_RUNS,  /* a fresh sandbox each: as many at once as --workers says */
    LANE_CALLS, /* in a workspace, for as long as the command or the client takes */
    LANE_SHORT, /* short, and needed to end the others */
    LANE_MCP,
    LANE_STREAMS, /* E2B's clients hold one open for each command, watch and cell */
    LANE_COUNT,
    LANE_NONE = LANE_COUNT, /* answered in libmicrohttpd's thread, so it must not wait */
} Lane;

/* Which protocol a request speaks. That decides its routes, its token and the form of its errors.
 */
typedef enum {
    API_OWN,
    API_E2B,       /* making and ending sandboxes */
    API_E2B_ENVD,  /* a sandbox's files and commands */
    API_E2B_CELLS, /* its code interpreter */
    API_E2B_PORT,  /* a server inside it */
} Api;

struct E2bCall;

typedef struct HttpRoute {
    const char *method; /* "*" for any */
    const char *path;   /* "{name}" stands for any one part, and a last "*" for any rest */
    HttpHandler handle;
    Lane lane;
    bool is_public;             /* needs no token */
    bool streams_body;          /* its handler starts early, and takes the body with call_read */
    const char *query[2];       /* the parameters that it takes */
    const Operation *operation; /* NULL for one of the server's own */
    Api api;
    int (*e2b)(struct E2bCall *call, Error *err); /* what an E2B route's `handle` leads to */
} HttpRoute;

/* The server's own, then those of workspace/operations.c, then those of e2b/routes.c. */
extern HttpRoute http_routes[];
extern size_t http_route_count;

/* `path` is as it was sent. */
bool http_route_matches(const HttpRoute *route, const char *path);
/* Finds the part of a matching path that stands at "{name}". NULL if the route has none. */
const char *http_route_part(const HttpRoute *route, const char *path, const char *name,
                            size_t *length);
