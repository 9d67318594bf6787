/*
 * Sandboxes that are built ahead, by a thread of their own while a core is idle: one of each kind
 * that jobs have lately asked for. A spare has run nothing, and serves one job.
 */
#pragma once

#include "runner/admission.h"
#include "runner/warm/warm.h"

typedef struct Spares Spares;

/* It borrows all three. */
Spares *spares_new(const JobConfig *config, Warm *warm, Admission *admission, Error *err);
void spares_free(Spares *spares);

/* NULL if none is ready that shows what a new one would. `kind.program` must outlive the Spares. */
Sandbox *spares_take(Spares *spares, SandboxKind kind);
/* Closes a sandbox in which nothing runs any more, or leaves that to the thread. */
void spares_dispose(Spares *spares, Sandbox *sandbox);
/* A job has ended, so there may be time to build. */
void spares_replenish(Spares *spares);
