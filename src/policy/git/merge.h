/* Which changes to a git configuration need no review, and merging them. Nothing here does I/O. */
#pragma once

#include "policy/git/syntax.h"

typedef enum {
    TRUST_LITTLE,
    TRUST_NEW_REPOSITORY, /* so the settings that `git init` and `git clone` write pass too */
    /* The base is unknown, and most of it is the user's own. Only what names a program is held. */
    TRUST_MOSTLY_HOSTS,
} MergeTrust;

typedef struct {
    const char *base;   /* what the sandbox started from, which lacks the host's credentials */
    const char *theirs; /* what the sandbox has made of it */
    const char *host;   /* what the host has now */
    MergeTrust trust;
    /* A core.worktree with this value leads to the repository's own tree. May be NULL. */
    const char *own_tree;
} ConfigMerge;

/*
 * `passed` gets the host's text with the changes that can run nothing and reveal nothing, and
 * `whole` gets it with all of them. Comments and layout stay. A key that both sides have changed
 * is left for review. `held_keys` gets the keys in which the two results differ.
 */
void config_merge(Arena *arena, const ConfigMerge *merge, Buf *passed, Buf *whole,
                  Strings *held_keys);
