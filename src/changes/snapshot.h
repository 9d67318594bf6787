/* Keeping a workspace's files as they are, and going back to them. Its sandbox must not run. */
#pragma once

#include "changes/stack.h"

/* The workdir of a workspace. One of the last two is NULL. */
typedef struct {
    int store;
    const char *source;  /* the host's folder, if it is copy-on-write */
    const char *private; /* else the name of its own folder in the store */
} Workdir;

/* These two only read, so they can refuse before anything is stopped. */
int snapshot_can_take(const Workdir *workdir, const char *tag, bool replace, Error *err);
int snapshot_can_restore(const Workdir *workdir, const char *tag, Error *err);

int snapshot_take(const Workdir *workdir, const char *tag, bool replace, Error *err);
int snapshot_restore(const Workdir *workdir, const char *tag, Error *err);
int snapshot_delete(const Workdir *workdir, const char *tag, Error *err);

/* Gives a new store the same files, and no snapshots. The two share nothing that can change. */
int snapshot_fork(const Workdir *workdir, int new_store, Error *err);
/* Copies a folder that a sandbox has written from one store to another, if it exists. */
int copy_store_folder(int store, int new_store, const char *name, Error *err);
