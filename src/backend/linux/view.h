/*
 * Building the file system that commands see, by placing a Plan's entries in order. Two processes
 * of one mount namespace do that side by side, each with its own part of the entries.
 */
#pragma once

#include "backend/linux/view_parts.h"

typedef enum {
    VIEW_ETC, /* what only shows parts of /etc, which is about half of all; may be nothing */
    VIEW_REST,
} ViewPart;

/* An empty folder that is mounted in the stock, for both parts to go into. */
int view_make_root(int stock, Error *err);
/* `root` is replaced if the Plan has one of its own. */
int view_fill(const Mounts *mounts, ViewPart part, Maker *maker, int *root, Error *err);
/* Once both parts are there: drops the host's mounts, and makes the view our root. */
int view_enter(const Mounts *mounts, int stock, int root, Error *err);
