/* Turning guards, which are keyed by host path, into entries at the places where those show. */
#pragma once

#include "policy/plan.h"
#include "policy/view.h"

/*
 * Before the rules are arranged: drops or weakens the implicit ones that would reach into a guarded
 * path, and refuses the user's if a link that a sandbox could have made leads them there.
 */
int guards_limit_rules(View *view, Error *err);

/* Adds to `out` an entry for each place where `arranged` shows a guarded path. */
int guards_project(View *view, const Mounts *arranged, Mounts *out, Error *err);

/* Hands the watched paths to the plan. Those under --cow are held back from `apply` instead. */
void guards_watch(View *view, Plan *plan);
