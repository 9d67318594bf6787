/* What the files that implement store.h share. */
#pragma once

#include "workspace/store.h"

/* Drafts, unnamed workspaces and trees on their way out, each named after the process it is for. */
#define STORE_SCRATCH "scratch"
#define STORE_LOCK "lock"

/* A copy of `state`, or this process's state folder if that is NULL. */
const char *store_find_state(Arena *arena, const char *state);
int store_fail_missing(const char *name, Error *err);
/* A new name in STORE_SCRATCH, which store_sweep spares as long as this process lives. */
const char *store_scratch_name(Arena *arena);
