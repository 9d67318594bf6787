/* Keeping a workspace's files as they are, and going back to them. */
#pragma once

#include "changes/stack.h"

typedef struct {
    int store;
    /* One of these two is NULL. With an image both may be: its root is in a side store. */
    const char *source;  /* the host's folder, if it is copy-on-write */
    const char *private; /* else the name of its own folder in the store */
    /* From sandbox_pause, or -1 if no sandbox runs. It is ended as soon as the files are copied. */
    int pause;
    Token checkpoint; /* to store with a new snapshot */
} Workdir;

/* These two only read, so they can refuse before anything is paused or stopped. */
int snapshot_can_take(const Workdir *workdir, const char *tag, bool replace, Error *err);
int snapshot_can_restore(const Workdir *workdir, const char *tag, Error *err);

int snapshot_take(const Workdir *workdir, const char *tag, bool replace, Error *err);
/*
 * With a pause, a private workdir's files are replaced within the folder, which is mounted, and the
 * pause is not ended. In any other case no sandbox may run.
 */
int snapshot_restore(const Workdir *workdir, const char *tag, Error *err);
/* The sandbox may run, and need not be paused. */
int snapshot_delete(const Workdir *workdir, const char *tag, Error *err);

/* Empty if there is no such snapshot, or it has none. */
Token snapshot_checkpoint(int store, const char *tag);
/* Whether a snapshot holds the layers of any overlay but the workdir's. */
bool snapshot_has_side_stores(int store);

/*
 * Gives a new store the files of the snapshot `tag`, or for NULL the present ones, and no
 * snapshots. The two share nothing that can change.
 */
int snapshot_fork(const Workdir *workdir, const char *tag, int new_store, Error *err);
/* Copies a folder that a sandbox has written from one store to another, if it exists. */
int copy_store_folder(int store, int new_store, const char *name, Error *err);
