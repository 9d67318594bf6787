/*
 * Reading the layers of an overlay as the kernel would, without mounting them.
 *
 * A layer is a tree in overlayfs's own format. A character device 0:0 (a whiteout) says that a
 * name was deleted, and a folder with OPAQUE_ATTRIBUTE hides what lies under it.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "changes/entry.h"
#include "helper/init/overlay.h"

#define ORIGIN_ATTRIBUTE "user.overlay.origin" /* on what was copied up from a lower layer */

enum {
    LAYERS_MAX = OVERLAY_MAX_LAYERS + 1,
    LAYERS_MAX_DEPTH = 256,
    LAYERS_MAX_PATH = 4000,
};

typedef uint32_t LayerSet; /* bit N stands for layer N */

/*
 * Each layer has a folder of its own, its holder, with the baseline, overlayfs's work folder and
 * the tree itself. Layer N's tree is `name` in holders[N], and the newest layer is 0.
 */
typedef struct {
    int holders[LAYERS_MAX];
    size_t count;
    const char *name;
    /* Fail with EACCES on a file that its owner cannot read, instead of using unlock.h. */
    bool never_chmod;
} Layers;

void layers_close(Layers *layers);

#define AUTO_LAYERS CLEANUP(layers_close)

static inline LayerSet layers_all(const Layers *layers)
{
    return ((LayerSet)1 << layers->count) - 1;
}

/* One directory entry, as the merged layers show it. */
typedef struct {
    const char *name;
    Facts facts;    /* all 0 for a whiteout */
    int layer;      /* the newest that has the name */
    LayerSet parts; /* for a folder: the layers that fill it */
    bool opaque;    /* nothing shows through from under the layers */
} Entry;

typedef VEC(Entry) Entries;

/* Adds the entries of a folder, sorted by name. A sandbox may be changing it meanwhile. */
int layers_list(const Layers *layers, const char *path, LayerSet parts, Arena *arena, Entries *out,
                Error *err);

/* These return -1 with errno set. */

/* Adds a whiteout for each name in the host's `folder` that the entries lack. */
int entries_add_hidden(Entries *entries, int folder, Arena *arena);
int layer_facts(const Layers *layers, int layer, const char *path, Facts *out);
/* As content_open. */
int layer_open(const Layers *layers, int layer, const char *path, mode_t type);
/* Makes a hard link to an entry. */
int layer_link(const Layers *layers, int layer, const char *path, int dir, const char *name);
/* With all that is beneath it. A missing entry is no failure. */
int layer_remove(const Layers *layers, int layer, const char *path);
bool layer_was_copied_up(const Layers *layers, int layer, const char *path, mode_t type);
