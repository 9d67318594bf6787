/*
 * The inverse of an apply, as changes in a store of their own: a layer of what the host had, whose
 * baseline is what the apply writes. Applying those is the undo, with the same care for conflicts
 * and interruptions as any apply.
 */
#pragma once

#include "changes/steps.h"

/*
 * Call it once the new files are staged. It adds a layer to `stack`, but does not save that. A
 * stack that has layers is that of an interrupted attempt, which knows better what the host had.
 */
int inverse_build(const Apply *apply, Stack *stack, Error *err);
