/* What a Process and a warm launcher need of a Sandbox. */
#pragma once

#include "sandbox/profile.h"
#include "sandbox/sandbox.h"

/* A channel to the init, and a copy of what was known of the sandbox when it was opened. */
typedef struct {
    int channel;
    int relay; /* or -1 */
    unsigned generation;
    bool is_single;
    Profile profile;
} Visit;

/* Connects first if the sandbox is attached and its init has ended, or ended during `failed`. */
int visit_begin(Sandbox *sandbox, const Visit *failed, Visit *visit, Error *err);
void visit_end(Visit *visit);

/* For the owner. */
const Standing *sandbox_standing(const Sandbox *sandbox);
