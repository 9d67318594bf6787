/* The upper layers in which a workspace keeps what its tools add to the host's caches. */
#pragma once

#include "changes/overlays.h"

/* Gives a MOUNT_KEPT entry its `layers`. Where that fails, the layer is thrown away instead. */
void cache_layer_prepare(Plan *plan, Mount *mount, const Keeping *keeping);
