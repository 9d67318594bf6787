/* A folder as a tar stream, from a child process. It follows no link and crosses no mount point. */
#pragma once

#include "image/child.h"

typedef struct {
    Child child;
    int output; /* the pipe with the archive */
} Packer;

/*
 * The caller's files become root's, and those of its subordinate ids get the ids that they have in
 * a sandbox. With `is_upper` it is an overlay's upper folder, whose whiteouts are kept. The folder
 * `skipped` is left out: it is where the archive is being unpacked.
 */
int packer_start(Packer *packer, const char *path, bool is_upper, int skipped, Error *err);
/* A reader that has stopped early is no failure. */
int packer_finish(Packer *packer, Error *err);
