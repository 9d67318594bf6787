/* Getting a workspace's files to oneself for a snapshot or a fork, without stopping it. */
#pragma once

#include "changes/snapshot.h"
#include "workspace/store.h"

/* The keeper answers it with the descriptor of sandbox_pause. */
#define REQUEST_PAUSE "snapshot.pause"

/* While it is open, no keeper starts, and nobody else changes the layers or the snapshots. */
typedef struct {
    Arena arena;
    Workdir workdir;
    int gate;
    int layers;
} Paused;

#define PAUSED_INIT                                                                                \
    {                                                                                              \
        .workdir.pause = -1, .gate = -1, .layers = -1                                              \
    }
#define AUTO_PAUSED CLEANUP(paused_close)

/* Pauses the sandbox if it runs. Not for the keeper, which has keeper/changes.h. */
int paused_open(Paused *paused, const Store *store, Error *err);
/* The same locks, but the processes run on. */
int paused_open_locks(Paused *paused, const Store *store, Error *err);
void paused_close(Paused *paused);
