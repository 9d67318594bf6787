/* Gives the workspace its overlays, and the model its tools for changes and snapshots. */
#pragma once

#include "tools/tool.h"
#include "workspace/service.h"

extern const Service changes_service;

/* Between the service and its tools, whose state is the Keeper. */

extern const Tool *const changes_tools[];

/* The sandbox is paused meanwhile. */
/* The `diff` tool, with its paths as the words. */
OperationFunction changes_diff_for_model;

int changes_take_snapshot(const Keeper *keeper, const char *tag, Error *err);
/*
 * Returns 1 if the notebooks' variables came back too, and 0 if it had to end the sandbox. The
 * keeper's own lock then keeps everybody else away until it has answered and gone.
 */
int changes_restore(const Keeper *keeper, const char *tag, Error *err);
