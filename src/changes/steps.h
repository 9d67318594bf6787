/* The part of an apply that writes to the host. apply.c plans it, and tells the order. */
#pragma once

#include "changes/changes.h"
#include "changes/journal.h"

typedef struct {
    const Change *change;
    const char *staging; /* the nearest folder above it that the host has */
    Time modified;
} ApplyStep;

typedef struct {
    Changes *changes;
    VEC(ApplyStep) steps;
    Journal journal;
    bool few; /* enough to sync them one by one */
} Apply;

/* A rename replaces a file or a link by either; all else has to make way first. */
bool needs_removal(const Change *change);
/* The change that makes the folder above `path`, if the host has none there. */
Change *new_parent(const Changes *changes, const char *path);

int steps_stage_all(const Apply *apply, Error *err);
/* Fails if the host has changed since the scan. */
int steps_check_again(const Apply *apply, Error *err);
int steps_place_all(const Apply *apply, Error *err);
