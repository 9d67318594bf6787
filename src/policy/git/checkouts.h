/* The repositories whose git folders a sandbox can write, for the monitor to look after. */
#pragma once

#include "base/vec.h"

/* These are host paths with no links. */
typedef struct {
    const char *top;     /* the working tree; NULL for a bare repository */
    const char *gitdir;  /* its own HEAD and index */
    const char *common;  /* objects, refs, hooks and config; differs in a linked worktree */
    bool is_made_inside; /* see made_inside.h */
} Checkout;

typedef VEC(Checkout) Checkouts;
