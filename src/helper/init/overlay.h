/* Building a MOUNT_OVERLAY. */
#pragma once

#include "base/error.h"
#include "wire/mount.h"

/*
 * Mount.layers is NULL for changes that are thrown away. Otherwise it is a folder on the host and
 * then, relative to that, the upper folder, the work folder and the layers between upper and
 * source, newest first. The separator is one that no clean path holds.
 */
#define LAYER_SEPARATOR "//"

enum {
    OVERLAY_MAX_LAYERS = 24 /* between upper and source */
};

/*
 * Returns a detached mount. It runs in the sandbox's mount namespace, while the host's paths
 * (but for /proc) are still in view. `staging` is a folder on an attached tmpfs that no command
 * will see. `idmap` is -1, except for real root: then it is a user namespace that maps the
 * source's owner to the uid which commands have on the host.
 */
int overlay_make(const Mount *mount, int staging, int idmap, Error *err);

/* The same from the folders "source", "upper" and "work" in `folder`. -1 with errno set. */
int overlay_make_in(int folder);
