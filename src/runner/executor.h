/* Finds each Work its turn and a fresh sandbox: a spare, a warm fork, or a cold one. */
#pragma once

#include "runner/spares.h"
#include "runner/work.h"

/* Many threads may use one at once. */
typedef struct {
    JobConfig config;
    Admission admission;
    Warm *warm;
    Spares *spares;
} Executor;

/* `most` bounds the sandboxes that work at once. Free it in any case. */
int executor_init(Executor *executor, const Policy *policy, uint64_t most, Error *err);
void executor_free(Executor *executor);

/* As work_do. It tries again where the sandbox has failed, or was killed from outside. */
int executor_do(Executor *executor, const Work *work, JobResults *results, Error *err);
