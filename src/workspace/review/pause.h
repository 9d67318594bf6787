/* Getting a workspace's files to oneself for a snapshot or a fork, without stopping it. */
#pragma once

#include "changes/snapshot.h"
#include "workspace/store.h"

/*
 * Requests to the keeper. A pause's word, if any, is the tag of the snapshot that it is for. Its
 * answer is the Workdir's `checkpoint`, with the descriptor of sandbox_pause.
 */
#define REQUEST_PAUSE "snapshot.pause"
#define REQUEST_PRUNE "snapshot.prune"      /* a snapshot has been deleted or replaced */
#define REQUEST_RESTORE "snapshot.in_place" /* answers whether it could, without stopping */

/* A file in the store. It has the next keeper tell the notebooks why their variables are gone. */
#define STORE_RESTORED "restored"

/* Asks a keeper once it has started, and starts none. json_null() if there is none. */
json_t *ask_running_keeper(const Store *store, const char *request, const char *word, int *fd,
                           Error *err);
/* Goes back to a snapshot, in a workspace whose sandbox has ended. */
int restore_stopped(const Store *store, const char *tag, Error *err);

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

/* Pauses the sandbox if it runs, for the snapshot `tag` or for NULL. Not for the keeper itself. */
int paused_open(Paused *paused, const Store *store, const char *tag, Error *err);
/* The same locks, but the processes run on. */
int paused_open_locks(Paused *paused, const Store *store, Error *err);
void paused_close(Paused *paused);
