/* Making the trees of a view, each by itself. Where they go is view.h's matter. */
#pragma once

#include "base/arena.h"
#include "helper/walls/linux/identity.h"

/* What every view needs, and so can be made while the Plan is still being compiled. */
typedef struct {
    int stock; /* see guards.h */
    int pts;   /* a detached tree; -1 if it could not be made yet */
    int proc;  /* a detached tree, or -1 */
    int proc_errno;
} BaseMounts;

void base_mounts_close(BaseMounts *base_mounts);

/* In new mount and PID namespaces. */
int view_prepare(BaseMounts *base_mounts, Error *err);

/* A detached /proc for the caller's PID namespace, or -1 with errno set. */
int view_make_proc(void);

typedef struct {
    BaseMounts base_mounts; /* its trees are taken as they are needed */
    const Setup *setup;
    Identity *identity;
    Enforcement *enforcement;
    Arena *arena;
} Maker;

/* Where an entry's tree is to go. */
typedef struct {
    int place;           /* open if the holder shows something of the host's */
    const Mount *holder; /* NULL for the root */
    bool has_descendants;
} Spot;

/* A detached tree for one entry. */
int view_make_tree(Maker *maker, const Mount *mount, Spot spot, Error *err);

/* Also for a view that is made from another. These return -1 with errno set. */

/* A detached tree for a MOUNT_TMPFS entry. */
int view_make_tmpfs(const Mount *mount);
/* Covers what commands may not write or read in a new, attached /proc. */
int view_protect_proc(int proc, int stock, bool stays_root);
