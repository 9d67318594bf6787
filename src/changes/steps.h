/* The steps of an apply that write to the host. apply.c plans them, and explains their order. */
#pragma once

#include "changes/changes.h"
#include "changes/journal.h"

typedef struct {
    Change *change;
    const char *staging; /* the nearest folder above it that the host has */
    Time modified;
} ApplyStep;

/* For one part of the changes. */
typedef struct {
    Changes *changes;
    bool restoring; /* as in ApplyOptions */
    VEC(ApplyStep) steps;
    Journal journal;
    bool few;       /* so few that each gets an fsync, instead of one syncfs */
    bool must_trim; /* there was no room for a layer of the changes that stay */
    Stack inverse;
} Apply;

/* Whether the old entry must be removed first, because rename cannot replace it. */
bool needs_removal(const Change *change);
/* The change that makes the folder above `path`, if the host has none there. */
Change *new_parent(const Changes *changes, const char *path);

StagedName step_staged_name(const Apply *apply, const ApplyStep *step);
int steps_stage_all(const Apply *apply, Error *err);
/* Fails if the host has changed since the scan. */
int steps_check_again(const Apply *apply, Error *err);
int steps_place_all(const Apply *apply, Error *err);
