/*
 * A thread that takes the census, and keeps the Seen table up to date while the sandbox runs. The
 * sooner a path is noted, the less the host can have done to put it in doubt.
 */
#pragma once

#include "changes/overlays.h"

typedef struct Watcher Watcher;

/* NULL if there is no thread to be had; then all is noted at the end. */
Watcher *watcher_start(const Keeping *keeping, bool in_git);
void watcher_stop(Watcher *watcher);
