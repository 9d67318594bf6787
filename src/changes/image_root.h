/*
 * The layers of a workspace's root, which lie on its image. They are a Stack in a side store. The
 * image never changes, so they need no baseline, and they are never applied.
 */
#pragma once

#include "changes/changes.h"
#include "changes/overlays.h"
#include "changes/snapshot.h"

#define ROOT_STORE "root"

/* Whether the workspace in this folder has an image. */
bool store_has_image(int store);
/* 1 if nothing was ever written to its root, as stack_is_empty. */
int image_root_is_unchanged(int store, Error *err);
/* Whether the tools keep long output or a model's earlier turns at this path, which has no "/"
 * first. */
bool image_root_is_for_tools(const char *path);
/* Gives the Plan's MOUNT_IMAGE a writable layer. */
int image_root_prepare_layers(Plan *plan, Mount *root, const Keeping *keeping, Error *err);

/*
 * How the root differs from the image. This is for `hutch privileged` alone: it mounts the image,
 * in a mount namespace that the process then stays in.
 */
int image_root_scan(Changes *changes, const char *state, int store, Error *err);

/* The steps of snapshot.h, which a workspace with an image hands to `hutch privileged`. */
typedef enum {
    STEP_TAKE,
    STEP_REPLACE,
    STEP_RESTORE,
    STEP_DELETE,
    STEP_FORK,
} SnapshotStep;

static inline bool needs_privilege(const Workdir *workdir)
{
    return !subids_entered() && store_has_image(workdir->store);
}

/* `new_store` is -1, except for a fork. */
int image_root_delegate(SnapshotStep step, const Workdir *workdir, const char *tag, int new_store,
                        Error *err);
/* The other end. */
int image_root_serve(const json_t *request, const int *fds, Error *err);
