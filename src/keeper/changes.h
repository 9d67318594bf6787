/* Gives the workspace its overlays, and the model its tools for changes and snapshots. */
#pragma once

#include "changes/snapshot.h"
#include "tools/tool.h"
#include "workspace/service.h"

extern const Service changes_service;

/* Between the service and its tools, whose state is the Keeper. */

extern const Tool *const diff_tools[];
extern const Tool *const snapshot_tools[];

typedef int (*SnapshotStep)(const Workdir *workdir, const char *tag, Error *err);

/*
 * Ends the sandbox, and then takes the step. The keeper's own lock keeps everybody else away until
 * it has answered and gone; the next call starts a new one.
 */
int changes_stop_for(const Keeper *keeper, SnapshotStep step, const Workdir *workdir,
                     const char *tag, Error *err);
