/* What the event loop and the workers share of a call. Handlers know only call.h. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "http/routes.h"
#include "os/bell.h"

struct HttpCall {
    Site *site;
    const HttpRoute *route;         /* NULL if there is none for it */
    struct evhttp_request *request; /* outlives its connection, until it has been answered */
    uint64_t start_us;
    Arena arena;
    struct evkeyvalq query;
    const char *body;
    size_t body_size;

    /* The handler's, until it has begun a stream or returned. */
    int status;
    const char *type;
    struct evkeyvalq headers;

    /* Under the pool's lock. */
    Buf out;        /* what the event loop has not taken yet */
    size_t backlog; /* what the client's socket has not taken yet */
    pthread_cond_t caught_up;
    const Bell *bell; /* its worker's, while it runs */
    bool is_queued;
    bool is_stream;
    bool is_broken; /* a stream whose handler failed */
    bool is_done;
    bool is_cancelled;
    bool never_ends;
    bool has_news;
    TAILQ_ENTRY(HttpCall) queue_link;
    TAILQ_ENTRY(HttpCall) news_link;

    /* The event loop's. */
    struct Client *client; /* NULL once it has gone */
    bool is_head_sent;
};

/* NULL if memory runs out. */
HttpCall *api_call_new(Site *site, struct evhttp_request *request);
void api_call_free(HttpCall *call);
/* Decodes the query, and refuses what the route does not take. */
int call_take_route(HttpCall *call, const HttpRoute *route, Error *err);
/* Runs the handler, and makes a reply of its failure. */
void call_run(HttpCall *call);
/* Makes a reply of the Error. */
void call_refuse(HttpCall *call, const Error *err);
