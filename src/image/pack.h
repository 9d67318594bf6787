/* A folder as a tar stream, from a child process. It follows no link and crosses no mount point. */
#pragma once

#include "base/vec.h"
#include "image/child.h"

/* The caller's files become root's, and those of its subordinate ids get the ids they have inside.
 */
typedef struct {
    const char *path;
    bool is_layer; /* of an overlay, so that its whiteouts are kept */
    /*
     * The folders of stored layers, from the bottom; or NULL. Their lists of owners then override
     * those ids, and an entry that they lack gets the owner of its folder.
     */
    const Strings *owners_from;
    int skipped;                          /* a folder to leave out: where the archive is going */
    bool (*leaves_out)(const char *path); /* may be NULL */
} PackSource;

int pack_to_file(const PackSource *source, int file, Error *err);

typedef struct {
    Child child;
    int output; /* the pipe with the archive */
} Packer;

int packer_start(Packer *packer, const PackSource *source, Error *err);
/* A reader that has stopped early is no failure. */
int packer_finish(Packer *packer, Error *err);
