/*
 * The private copies that cover held paths. wire/monitor.h has their layout.
 * These return -1 with errno set.
 */
#pragma once

#include "wire/mount.h"

typedef struct {
    int stock;
    const Mounts *mounts;
    bool is_brief; /* the sandbox is for one command */
} HeldStore;

/*
 * A detached tree to cover the host's file or folder at `path` below `holder`. A copy that the
 * store has already is used again. For the entry at HELD_CONFIGS, it is the folder of those copies.
 */
int held_make_tree(const HeldStore *held, const Mount *mount, int holder, const char *path);

/* Has the overlay at `place` forget what it has looked up, so that it shows the host's edits. */
int held_refresh(int place);
