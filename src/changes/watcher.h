/*
 * A thread that takes the census and updates the baseline while the sandbox runs. The sooner a path
 * is recorded, the less likely the host has changed it first.
 */
#pragma once

#include "changes/overlays.h"

typedef struct Watcher Watcher;

/* NULL if no thread can be started. The baseline is then updated only at the end. */
Watcher *watcher_start(const Keeping *keeping, bool in_git);
void watcher_stop(Watcher *watcher);
