/* The notebooks' variables that go with the newest snapshots of a private workdir. */
#pragma once

#include "changes/snapshot.h"
#include "workspace/service.h"

/* Pauses the sandbox for the snapshot `tag`, and fills in `pause` and `checkpoint`. */
int checkpoints_pause_for(const Keeper *keeper, const char *tag, Workdir *workdir, Error *err);
/*
 * Restores a snapshot's files and variables, and ends all other processes. Returns 1 if it has, and
 * 0 if this snapshot can be restored only by stopping the sandbox.
 */
int checkpoints_restore(const Keeper *keeper, const char *tag, Error *err);
/* Ends those whose snapshots have been deleted or replaced. */
void checkpoints_prune(const Keeper *keeper);
/* Once no request is served any more. */
void checkpoints_free(void);
