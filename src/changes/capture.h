/* Turning the files that a sandbox can write into layers that never change. */
#pragma once

#include "changes/stack.h"

/*
 * After each of these three, `stack` names only such layers, and must not be saved over the list of
 * a sandbox that may start again on a writable one.
 */

/* For an overlay that is not mounted: its writable layer is sealed as it is. */
int capture_by_sealing(Stack *stack, Error *err);
/* For one that is: its writable layer is copied. `store` is the one that `stack` was opened in. */
int capture_by_copying(Stack *stack, int store, bool in_git, Error *err);
/* For the plain folder `name` in `store`: it is copied into a single layer. */
int capture_folder(Stack *stack, int store, const char *name, Error *err);

/* Adds a layer to `to` that stands for the newest `count` of `from`. It is in no list yet. */
int layers_merge(const Stack *from, size_t count, const Stack *to, StackLayer *merged, Error *err);
/* Merges layers if no writable one would fit on top of them. It saves nothing. */
int stack_make_room(Stack *stack, Error *err);
