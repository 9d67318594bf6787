/*
 * The commands that run in a sandbox. One goes on when its client leaves, and any number may follow
 * it, so each has a thread that passes its output to whoever follows. Output that nobody follows is
 * dropped, as at E2B.
 */
#pragma once

#include "http/e2b/call.h"
#include "sandbox/process.h"

struct Running {
    Live *live;
    Process *process;
    json_t *info; /* its ProcessInfo. It never changes */
    bool has_pty;
    bool has_input;
    atomic_int holders;
    Wakeup ended;
    const Result *result; /* once `ended` is readable */

    pthread_mutex_t lock; /* guards the followers, and their streams */
    VEC(HttpCall *) followers;
};

void running_release(Running **held);

#define AUTO_RUNNING CLEANUP(running_release)

/* Starts it, and streams its events to the caller until it ends. It adds "pid" to `info`. */
int commands_run(E2bCall *call, const Command *command, json_t *info, bool has_pty, Error *err);
/* The same for one that runs already. */
int commands_follow(HttpCall *call, Running *running, Error *err);
/* By a ProcessSelector. The error is "not_found". */
Running *commands_find(Live *live, const json_t *selector, Error *err);
json_t *commands_list(Live *live);
void commands_kill_all(Live *live);
