/* Building a MOUNT_OVERLAY. */
#pragma once

#include "base/error.h"
#include "policy/mount.h"

/*
 * Returns a detached mount. It runs in the sandbox's mount namespace, while the host's paths
 * (but for /proc) are still in view. `staging` is a tmpfs folder that no command will see, for
 * layers that are thrown away. `idmap` is -1, except for real root: then it is a user namespace
 * that maps the source's owner to the uid which commands have on the host.
 */
int overlay_make(const Mount *mount, int staging, int idmap, Error *err);
