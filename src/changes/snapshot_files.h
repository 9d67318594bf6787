/* The stored snapshots: for each tag, a file that lists layers. Unlisted layers are collected. */
#pragma once

#include "changes/stack.h"

#define SNAPSHOTS_FOLDER "snapshots"

enum {
    SNAPSHOTS_MAX = 10000,
    SNAPSHOT_MAX_TAG = 64,
};

typedef struct {
    const char *tag;
    Time time;
    Token top; /* its newest layer; empty if it has none */
} Snapshot;

typedef VEC(Snapshot) Snapshots;

int snapshot_check_tag(const char *tag, Error *err);
/* None of the layers may be writable. */
int snapshot_write(const Stack *stack, const char *tag, Error *err);
/* Replaces what `stack` says, but does not save it. The error is "no_snapshot" if there is none. */
int snapshot_read(Stack *stack, const char *tag, Error *err);
int snapshot_remove(const Stack *stack, const char *tag, Error *err);
/* The tags alone, in any order. */
int snapshot_tags(const Stack *stack, Arena *arena, Strings *out, Error *err);
/* Oldest first. */
int snapshot_list(const Stack *stack, Arena *arena, Snapshots *out, Error *err);
