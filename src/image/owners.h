/* Who owns a path, by the lists of owners that stored layers have. */
#pragma once

#include "base/json.h"
#include "base/vec.h"

typedef struct {
    int root;
    json_t *owners; /* [uid, gid] by path, for all that is not root's */
} OwnedLayer;

/* From the bottom. They are kept until the process ends. */
typedef VEC(OwnedLayer) OwnedLayers;

/* `folder` is that of a stored layer. */
int owned_layers_add(OwnedLayers *layers, const char *folder, Error *err);
/* The owner in the highest layer that has the path: NULL for root, and `otherwise` if none has. */
const json_t *owned_layers_find(const OwnedLayers *layers, const char *path,
                                const json_t *otherwise);
