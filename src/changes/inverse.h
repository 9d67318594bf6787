/*
 * What `hutch undo` needs, stored as ordinary changes: a layer with the host's old files, whose
 * baseline is what the apply writes. An undo applies that layer, and so handles conflicts and
 * interruptions like any apply.
 */
#pragma once

#include "changes/steps.h"

/*
 * Call it once the new files are staged. It adds a layer to `stack`, but does not save that. Layers
 * left by an interrupted attempt stay on top, since they have the host's true old files.
 */
int inverse_build(const Apply *apply, Stack *stack, Error *err);
