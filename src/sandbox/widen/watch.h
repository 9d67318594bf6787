/*
 * The monitor of an added path. The first monitor's private copies and the init's filter are fixed,
 * so this one works as under bubblewrap: held paths are read-only, new ones are moved aside, and
 * history is put back.
 */
#pragma once

#include "sandbox/result.h"
#include "sandbox/sandbox.h"

typedef struct PathWatch PathWatch;

/*
 * Before the mount, so that the history is remembered before a command can touch it. `plan` holds
 * only that path. Leaves NULL if there is nothing to watch; the other two take NULL.
 */
int path_watch_start(PathWatch **out, Sandbox *sandbox, const Plan *plan, Error *err);
/* After the mount. From then on the sandbox ends if this monitor does. */
int path_watch_show_walls(PathWatch *watch, Error *err);
/* Adds what was held or restored to `result`, which may be NULL. Frees it. */
void path_watch_end(PathWatch *watch, Result *result);
