/* The bridge's state, and each message on its way to the server. */
#pragma once

#include <sys/queue.h>

#include "mcp/remote/bridge.h"
#include "mcp/remote/transfer.h"

typedef enum {
    STAGE_DUE,      /* to be sent, from `due_us` on */
    STAGE_RUNNING,  /* its transfer has run since `due_us` */
    STAGE_ACCEPTED, /* its answer will come on the listener's stream */
    STAGE_DONE,     /* its transfer may still run, until `due_us` */
} Stage;

/* One without a message is a GET, on which the server sends what it likes. */
typedef struct Exchange {
    Transfer transfer; /* first, so that it leads to the Exchange */
    TAILQ_ENTRY(Exchange) link;
    Bridge *bridge;
    json_t *message;
    Buf text;
    Stage stage;
    uint64_t due_us;

    bool is_ours;     /* it renews the session, and the client must not see the answer */
    bool is_resuming; /* the server has it, and only the rest of its stream is wanted */
    bool was_renewed; /* it has already met a session that had ended */
    unsigned session; /* the number of the one in which it was sent, or 0 */
    int redirects;
    int failures; /* in a row */
} Exchange;

struct Bridge {
    CURLM *pool;
    TAILQ_HEAD(, Exchange) exchanges;
    void (*on_event)(void *exchange, const SseEvent *event);
    void (*on_open)(void *exchange);
    Buf url;
    json_t *headers;
    json_t *hidden; /* keys that no reply may show */
    Error failure;  /* has a code once we cannot go on */

    bool is_old;         /* HTTP with SSE */
    Buf endpoint;        /* where that takes messages; empty until it has said so */
    Error first_refusal; /* has a code while the other transport is being tried */

    json_t *greeting; /* the client's `initialize` */
    json_t *version;  /* the revision that the server chose */
    Buf session_id;
    unsigned session; /* counts the sessions */
    bool is_lost;     /* there is none, and the next request must make one */
    bool is_stateless;
    json_t *marks; /* see mirror.h */
};

/* Takes the reference. One that is `urgent` goes before all others. NULL if memory runs out. */
Exchange *exchange_add(Bridge *bridge, json_t *message, bool urgent);
void exchange_free(Exchange *exchange);
/* The request with this id that still lacks its answer, or NULL. */
Exchange *exchange_find(const Bridge *bridge, const json_t *id);

bool exchange_is(const Exchange *exchange, const char *method);
/* NULL unless it is a request. */
const json_t *exchange_id(const Exchange *exchange);
/* Where it goes. */
Buf *exchange_url(const Exchange *exchange);

void exchange_start(Exchange *exchange);
void exchange_start_in(Exchange *exchange, uint64_t pause_us);
/*
 * Ends it. A request is answered with this cause, and for anything else that goes to the log. All
 * others fail with a renewal, or with the old transport's stream, since they depend on it.
 */
void exchange_fail(Exchange *exchange, const Error *cause);

/* The user's headers, and those of the session. */
json_t *bridge_headers(const Bridge *bridge);
/* Makes a new session, before whatever waits is sent. */
void bridge_greet_again(Bridge *bridge);
/* These pass a message on to the client. The first takes the reference. */
void client_tell(json_t *message);
void client_tell_text(Buf *line);
