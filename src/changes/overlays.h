/* The host's side of a sandbox's overlays: making the layers before a launch, and cleaning up. */
#pragma once

#include "changes/entry.h"
#include "policy/plan.h"

typedef struct Overlays Overlays;

/* Where the workdir's changes are kept: a workspace's folder, which must stay open and locked. */
typedef struct {
    const char *path;
    int folder;
    bool brief; /* it may well end within a second, and this process with it */

    /* May be NULL. The watcher thread calls it soon after the first write to each part. */
    void (*first_written)(void *listener);
    void *listener;
} Keeping;

/* Whether the workdir is copy-on-write. */
bool plan_keeps_changes(const Plan *plan);

/* Call it before sandbox_open. `keeping` may be NULL unless plan_keeps_changes. */
Overlays *overlays_prepare(Plan *plan, const Keeping *keeping, Error *err);
/* Call it once everything inside has ended. What a kill or a failure skips is done later. */
void overlays_finish(Overlays *overlays);

/* Gives a new store a layer over `source` for the caller to fill, and returns its top folder. */
int overlays_add_held_layer(int store, const char *source, Error *err);
/* Once it is filled. What the host has changed after `since`, unless that is 0, is in conflict. */
int overlays_seal_held_layer(int store, Time since, Error *err);

/* Completes what a killed process has left undone in a store. Returns 1 if that was an apply. */
int overlays_recover(int store, Error *err);
