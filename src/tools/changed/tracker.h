/*
 * Follows the changes in a workdir, on a thread of its own. Callers wait for that thread only so
 * long, so neither a huge tree nor a stalled mount holds them up. Many threads may call at once.
 */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>
#include <time.h>

#include "base/arena.h"
#include "base/vec.h"

typedef struct Tracker Tracker;

typedef struct {
    const char *path; /* relative to the workdir */
    off_t size;
} ChangedFile;

typedef VEC(ChangedFile) ChangedFiles;

/* One stretch of time, from tracker_begin to tracker_end. */
typedef struct Span {
    Arena arena;
    ChangedFiles files; /* the shallowest first */
    bool incomplete;

    /* The Tracker's, under its lock. */
    LIST_ENTRY(Span) link;
    bool has_begun;
    uint64_t awaited;      /* the pass that its caller waits for, or 0 */
    uint64_t after;        /* the last pass before it began */
    struct timespec since; /* when it began, by the clock that stamps files */
} Span;

/* Takes both descriptors. `lower` is the host's folder beneath an overlay, or -1. May give NULL. */
Tracker *tracker_new(int workdir, int lower);
/* No Span may be open. A thread that is stuck frees what is left when it comes back. */
void tracker_free(Tracker *tracker);

/* Start the Span as {0}. It must stay in place until its end. */
void tracker_begin(Tracker *tracker, Span *span);
void tracker_end(Tracker *tracker, Span *span);
