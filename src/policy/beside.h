/* Keeping a write beside the workdir from landing unseen in the private home or /tmp. */
#pragma once

#include "policy/view.h"

/* Where a command starts if the current folder is not shown. It is empty and cannot be written. */
#define NO_WORKDIR "/run/no-workdir"

/*
 * Makes the folders read-only that are in the private ones only to hold the user's rules, and has
 * the init list the rest (see sandbox/strays.h). Comes after the last rule.
 */
void beside_guard(View *view);
/* Whether programs keep their own files under this name in the home, though it has no dot. */
bool beside_is_cache(const char *name);
