/* What a Process and a warm launcher need of a Sandbox. */
#pragma once

#include "sandbox/profile.h"
#include "sandbox/sandbox.h"

/* A channel to the init, and a copy of what was known of the sandbox when it was opened. */
typedef struct {
    int channel;
    int relay;   /* or -1 */
    int monitor; /* a channel to it, or -1 */
    unsigned generation;
    bool is_single;
    Profile profile;
} Visit;

/* Connects first if the sandbox is attached and its init has ended, or ended during `failed`. */
int visit_begin(Sandbox *sandbox, const Visit *failed, Visit *visit, Error *err);
void visit_end(Visit *visit);

/* For the owner. */

/* What to do while the walls are being built. A visit can begin, but its report is not true yet. */
typedef struct {
    void (*act)(Sandbox *sandbox, void *context);
    void *context;
} Meanwhile;

/* sandbox_complete, which acts at most once, and only where the backend allows that. */
int sandbox_complete_with(Sandbox *sandbox, Plan *plan, const Meanwhile *meanwhile, Error *err);
/* Gives such a visit the true report. False if it went to a launch that has failed since. */
bool visit_catch_up(const Sandbox *sandbox, Visit *visit);

const Standing *sandbox_standing(const Sandbox *sandbox);
