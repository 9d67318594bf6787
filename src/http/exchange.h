/*
 * A call as the server sees it; handlers know only call.h. Three kinds of thread meet here:
 *
 *   libmicrohttpd's   reads and writes every socket, and never waits     dispatch.c
 *   a worker          runs the handler, which may block                  pool.c, call.c
 *   the main one      watches for signals, deadlines and hang-ups        server.c, clients.c
 *
 * The Site's one lock guards all that they share.
 */
#pragma once

#include <sys/queue.h>

#include "http/e2b/e2b.h"
#include "os/holding.h"
#include "os/wakeup.h"

enum {
    /* Once this much of a streamed body waits, in either direction, its sender is held up. */
    MAX_BACKLOG = 256 * KIB,
};

typedef enum {
    CALL_NEW,
    CALL_QUEUED,
    CALL_RUNNING,
    CALL_DONE, /* `out` has the reply, or the rest of the stream */
} CallStage;

struct HttpCall {
    Site *site;
    atomic_int holders; /* the connection, and the worker */

    /* Fixed once the head has been taken. They are copies, since a worker may outlive the client.
     */
    Arena arena;
    const char *method;
    const char *path;      /* as it was sent */
    const char *raw_query; /* from its "?" on, or "" */
    HttpFields headers;
    HttpFields query;
    Api api;
    E2bAddress address;     /* for the APIs inside a sandbox */
    const HttpRoute *route; /* NULL if there is none for it */
    uint64_t share;         /* of Site.bodies */

    /* The handler's, until it has begun a stream or returned. */
    int status;
    const char *type;
    HttpFields reply_headers;

    /* Under the lock. */
    CallStage stage;
    struct Client *client; /* NULL once the connection has let go */
    Buf in;                /* what the handler has not taken of the body */
    uint64_t received;     /* past --max-body, the rest is counted and dropped */
    Buf out;               /* what the connection has not taken of the reply */
    pthread_cond_t moved;  /* the worker waits here for `in` to fill and `out` to empty */
    const Wakeup *cancel;  /* its worker's, while it runs */
    struct MHD_UpgradeResponseHandle *tunnel; /* see tunnel.h; or NULL */
    int tunnel_socket;
    bool has_whole_body;
    bool has_bad_form; /* see form.h */
    bool is_stream;
    bool is_broken; /* a stream whose handler failed */
    bool is_cancelled;
    bool is_abandoned; /* its client left before it was done */
    bool never_ends;
    TAILQ_ENTRY(HttpCall) queue_link;

    /* libmicrohttpd's thread's. */
    uint64_t start_us;
    struct MHD_PostProcessor *form; /* or NULL */
    bool is_upgraded;               /* tunnel.c has taken the connection over */
    Buf sending;                    /* takes turns with `out` */
    size_t sent;
};

/* With one holder. NULL if memory runs out. */
HttpCall *api_call_new(Site *site);
/* The last holder frees it. */
void api_call_release(HttpCall *call);

/* Runs the handler, and makes a reply of its failure. */
void call_run(HttpCall *call);
/* Makes a reply of the Error. */
void call_refuse(HttpCall *call, const Error *err);
/* The error is "too_large" if a body of this size is. */
int check_body_size(const Site *site, uint64_t size, Error *err);
