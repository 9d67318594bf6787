/* Building a new tree from the entries of others: a merged layer, or a copy of a plain folder. */
#pragma once

#include "base/json.h"
#include "changes/copy_index.h"
#include "changes/layers.h"

typedef struct {
    const char *path;
    Facts facts;
    int layer;
    const char *source; /* its path in `from`, if its extended attributes are to be copied */
} BuiltFolder;

/* Fill in the fields before `arena`. Nobody else may see the new tree until it is finished. */
typedef struct {
    const Layers *from;
    int holder; /* the new tree is a folder in this one */
    const char *name;
    /* Copy the files. Otherwise they are hard links, and neither tree may be written again. */
    bool copies;

    /* The rest is for copies, which are made from a single tree. */
    const Layers *earlier;   /* a tree to link to where a file is the same; may be NULL */
    CopyIndex earlier_index; /* may be empty */
    bool keeps_whiteouts;    /* and opaque folders: the copy is an overlay's layer */
    bool makes_index;

    CopyIndex index;
    Arena arena;
    VEC(BuiltFolder) folders;
    const char *last; /* every folder at or above this path has been added */
    json_t *places;   /* for each file with several names, where its copy is */
    json_t *reused;   /* the files of `earlier` that have been linked to already */
} Builder;

void builder_free(Builder *builder);

#define AUTO_BUILDER CLEANUP(builder_free)

/* Adds one entry, whose folder has been added before; the first is "". */
int builder_add(Builder *builder, const char *path, const Entry *entry, Error *err);
/*
 * For adding scattered paths, in path_compare's order: the outermost folder above `path` that is
 * still to be added, or NULL. `path` must last until the next call.
 */
const char *builder_next_parent(Builder *builder, const char *path);
/* Gives the folders their modes and times. */
int builder_finish(Builder *builder, Error *err);

/* Adds all that the layers hold, and finishes. */
int builder_build_all(Builder *builder, Error *err);
