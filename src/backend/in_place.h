/*
 * A Plan for a backend that cannot mount. Everything stays at its host path; the private home and
 * /tmp become folders of the host, and the environment is rewritten to lead there.
 */
#pragma once

#include "backend/backend.h"

/* Refuses rules of the user's that need a path to lead somewhere else. */
int in_place_admit(const Plan *plan, const char *backend, Error *err);
/* The first entry of this origin or a later one that takes rights away beneath another; or NULL. */
const Mount *in_place_find_restriction(const Plan *plan, Origin least);

/*
 * Gives `launched->setup` the translated entries, and a scratch folder unless it has one. The Plan
 * only lends its arena.
 */
int in_place_begin(Launched *launched, Plan *plan, Error *err);
/* Once the launch has succeeded: makes the Plan say where things really are. */
void in_place_commit(Launched *launched, Plan *plan);
/* Whether a built-in protection was lost in translation. */
bool in_place_lost_guards(const Launched *launched);
void in_place_free(struct InPlace *state);

/*
 * CUDA names its threads through /proc, and fails if it cannot. With --gpu root's commands may
 * write there too, if the kernel's settings are mounted read-only, as they are in a container.
 */
bool in_place_lets_root_write_proc(const Plan *plan);
