/* What the server holds in memory of each of E2B's sandboxes. Many threads use one at once. */
#pragma once

#include "http/e2b/e2b.h"
#include "os/holding.h"
#include "os/wakeup.h"

typedef struct Running Running; /* commands.h */
typedef struct Watcher Watcher; /* watch.c */

typedef struct Live {
    struct E2bState *owner;
    char id[STORE_MAX_NAME + 1];
    Sandbox *workspace;
    atomic_int holders;
    atomic_bool is_halted; /* it has been killed or paused, which explains what fails from now on */
    _Atomic int64_t end_ms; /* when to look whether its time is up, since 1970; 0 for never */
    pthread_mutex_t turn;   /* held while its stored state changes */
    int pause;              /* under the turn: from sandbox_pause, or -1 */

    pthread_mutex_t lock; /* guards the rest, and is held only briefly */
    int hold;             /* keeps the workspace from stopping for want of use; or -1 */
    char *cwd;            /* NULL until it has been held. Then these two never change */
    char *home;
    VEC(Running *) commands;
    VEC(Watcher *) watchers;
} Live;

typedef struct E2bState {
    Site *site;
    pthread_mutex_t lock;
    VEC(Live *) all;
    size_t unfreed; /* also those that only a command's thread still holds */
    pthread_cond_t freed;

    pthread_t timer;
    bool has_timer;
    atomic_bool is_closing;
    Wakeup changed; /* an `end_ms`, or `is_closing` */
} E2bState;

/* Finds or adds the one of this workspace, and holds it until live_release. */
Live *live_of(const Site *site, const Store *store, Error *err);
/* The same, or NULL if the server has none. */
Live *live_find(const Site *site, const char *id);
Live *live_share(Live *live);
void live_release(Live **held);

#define AUTO_LIVE CLEANUP(live_release)

/* Takes it off the list, and ends its watchers. */
void live_forget(Live *live);
/* Copies the id of the first one that passes the test, which must not wait. */
bool live_search(const Site *site, bool (*test)(const char *id, void *context), void *context,
                 char id[STORE_MAX_NAME + 1]);

/* Starts the workspace if need be, and keeps it running until live_let_go. */
int live_hold(Live *live, Error *err);
void live_let_go(Live *live);

/* watch.c */
void watchers_end(Live *live);
