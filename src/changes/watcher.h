/*
 * A thread that keeps the Seen table up to date while the sandbox runs.
 *
 * When the sandbox replaces a file by rename and the host then deletes its own, the layer looks as
 * if the sandbox had added the file. Only a look at the host in between tells the two apart.
 */
#pragma once

#include "changes/overlays.h"

typedef struct Watcher Watcher;

/* NULL if there is no thread to be had; then only that one kind of conflict can be missed. */
Watcher *watcher_start(const Keeping *keeping);
void watcher_stop(Watcher *watcher);
