/* What all the requests of one server share. Many threads use it at once. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "http/token.h"
#include "runner/runner.h"
#include "sandbox/sandbox.h"

typedef struct {
    const char *listen;     /* ADDR:PORT */
    const char *token_file; /* or NULL */
    const char *languages;  /* a file, or NULL */
    Strings names;          /* that clients may give as Host, besides the usual */
    Strings origins;        /* of web pages that may call */
    bool allow_apply;

    uint64_t workers;
    uint64_t jobs; /* the same if --workers is given, and else far more */
    uint64_t queue;
    uint64_t max_connections;
    uint64_t max_workspaces;
    uint64_t max_body;
    uint64_t client_timeout_us;
    uint64_t drain_timeout_us;
} Settings;

typedef struct Site {
    Settings settings;
    Policy *policy; /* the ceiling. It never changes */
    Policy *stored; /* the same without the default limits, for the records of workspaces */
    Limits ceiling; /* the policy's limits, with the built-in ones */
    Strings images; /* that requests may choose among. They lie in the arena of `stored` */
    HttpToken token;
    char nonce[RANDOM_HEX_SIZE];
    bool has_mounts;  /* its backend can show a folder at another place */
    bool is_loopback; /* it listens there alone */

    Runner *runner; /* NULL if jobs cannot run under this policy, which stops no other route */
    Error runner_problem;

    pthread_mutex_t lock; /* see exchange.h */
    struct Clients *clients;
    struct Pool *pool;
    struct Metrics *metrics;
    struct McpState *mcp;
    struct E2bState *e2b;
    _Atomic uint64_t bodies;     /* the memory that requests have reserved for theirs */
    _Atomic uint64_t being_made; /* workspaces */
} Site;

/*
 * Completes a Site that has its settings and token. It copies the policy, hides the token in it,
 * and refuses one that no sandbox can be made with.
 */
int site_open(Site *site, const Policy *policy, Error *err);
/* No request may be running. */
void site_close(Site *site);
