/* The home: a cgroup that is plainly ours to manage. Nothing outside it is ever changed. */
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
/* Call it before starting a process that will want the home: two in it keep each other out. */
void cgroup_make_room(void);
