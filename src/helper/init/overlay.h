/* Building a MOUNT_OVERLAY or a MOUNT_IMAGE. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "wire/mount.h"

/*
 * Mount.layers is NULL for changes that are thrown away. Otherwise it is a folder on the host and
 * then, relative to that, the upper folder, the work folder and the layers between upper and
 * source, newest first.
 */

/* In `staging`: the layers that a MOUNT_IMAGE gets beside the image's. */
#define OVERLAY_ABOVE_IMAGE "above-image"
#define OVERLAY_BELOW_IMAGE "below-image"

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

/* The folder that a MOUNT_IMAGE is to have, without the slash in front; or "". */
const char *overlay_image_start(Arena *arena, const Mount *mount);

/* An overlay of the folders "source", "upper" and "work" in `folder`. -1 with errno set. */
int overlay_make_in(int folder);
