/* Making a private workdir, the plain folder `name` in `store`, from the layer of its snapshot. */
#pragma once

#include "changes/stack.h"

int unpack_new(const Stack *snapshot, int store, const char *name, Error *err);
/*
 * The new tree is built beside the old one first, so a full disk changes nothing. Files that are
 * the same in both keep their inodes. A folder that `is_mounted` stays, and gets the new entries.
 */
int unpack_over(const Stack *snapshot, int store, const char *name, bool is_mounted, Error *err);
