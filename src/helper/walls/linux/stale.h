/* Finding the guards that a rename on the host has dropped, for the monitor and for the repair. */
#pragma once

#include <limits.h>

#include "wire/mount.h"

typedef struct {
    char text[PATH_MAX + 32];
} ShadowPath;

/* In the stock: a path below the shadow of the entry with this index. See guards.h. */
ShadowPath shadow_path(size_t index, const char *path);

/*
 * The place where an entry's mount should be, if it is a guard, the place exists and the mount is
 * missing. Else -1, with an errno that is passing trouble if that could not be told. `root` is the
 * view's. Without a stock (-1), pins are plain mounts.
 */
int guard_open_if_stale(const Mounts *mounts, size_t index, int root, int stock);
/* Whether that holds for any entry. */
bool guards_are_stale(const Mounts *mounts, int root, int stock);
