/* Building the file system that commands see, from a Plan's entries. */
#pragma once

#include "backend/linux/identity.h"

/* What every view needs, and so can be made while the Plan is still being compiled. */
typedef struct {
    int stock;        /* see guards.h */
    int pts;          /* a detached tree; -1 if it could not be made yet */
    int proc;         /* from view_make_proc, or -1 */
    int proc_problem; /* the errno that goes with that -1 */
} Groundwork;

/* A detached /proc for the caller's PID namespace, or -1 with errno set. */
int view_make_proc(void);
/* In a new mount namespace: makes all of the Groundwork but /proc. */
int view_prepare(Groundwork *groundwork, Error *err);
/* Takes the Groundwork, and makes the view our root. Returns the stock. */
int view_build(const Setup *setup, Groundwork groundwork, Identity *identity, Standing *standing,
               Error *err);

/* Parts of it, for a view that is made from another. These return -1 with errno set. */

/* A detached tree for a MOUNT_TMPFS entry. */
int view_make_tmpfs(const Mount *mount);
/* Covers what commands may not write or read in a new, attached /proc. */
int view_protect_proc(int proc, int stock, bool stays_root);
