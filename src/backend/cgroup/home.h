/* The home: the cgroup that is delegated to hutch. Nothing outside it is ever changed. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/*
 * Finds it and turns its controllers on. For that it must hold no process, so if the caller is the
 * only one there, it moves to a cgroup beneath. NULL if there is no home; the Error says why.
 */
const char *cgroup_home(Arena *arena, Error *err);
/* Whether HUTCH_CGROUP names it, which makes doing without it a refusal. */
bool cgroup_home_is_named(void);
/* Moves the caller to the leaf now. After a fork, neither process would be alone in the home. */
void cgroup_make_room(void);
