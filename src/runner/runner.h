/* From a job's request to its reply. Many threads may use one Runner at once. */
#pragma once

#include "base/json_writer.h"
#include "policy/policy.h"
#include "runner/request.h"

typedef struct hutch_runner Runner;

typedef struct {
    const char *languages; /* the path of the operator's file, or NULL */
    uint64_t most_jobs;    /* at once; 0 for as many as there is room for */
} RunnerSettings;

/*
 * Copies the policy, which is the ceiling of every job, and refuses one that no job could run in.
 * A mistake in the file of languages has the code "usage".
 */
Runner *runner_new(const Policy *policy, RunnerSettings settings, Error *err);
void runner_free(Runner *runner);

/*
 * Parses the request, runs the job and waits for it. The job is killed once `cancel_fd` is readable
 * or hung up; it is never read, and may be -1. A sandbox's failure is a reply. It fails with the
 * code "request", "cancelled" or "no_memory".
 */
int runner_run(Runner *runner, RequestKind kind, Span body, int cancel_fd, JsonWriter *reply,
               Error *err);

/* What warm_describe and compile_cache_describe say, in one object. */
json_t *runner_describe(Runner *runner);
