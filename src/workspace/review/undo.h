/* Putting back what an apply replaced or deleted. */
#pragma once

#include "workspace/review/undo_store.h"

/*
 * Undoes the newest apply that matches; without a `name`, the newest in the current
 * folder. What that takes from the host is kept as a run. `out` has the changes that it made, or
 * after a conflict those that it would have. Returns what `hutch undo --json` prints.
 */
json_t *review_undo(UndoQuery query, bool force, Changes *out, Error *err);
