/* One request's program: made ready once, and then run on any number of inputs. */
#pragma once

#include <stdatomic.h>

#include "runner/compile_cache.h"
#include "runner/runner.h"
#include "runner/warmup.h"

/* What has been learnt about a row of the table of languages. */
typedef struct {
    _Atomic(const Language *) chosen; /* this row or a fallback; NULL until a check has passed */
    atomic_bool is_checking;
    Warmup *warmup;
} Known;

struct hutch_runner {
    Languages languages;
    Known *known; /* for each row */
    Executor executor;
    CompileCache builds;
    pthread_mutex_t lock; /* for starting a warm-up */
};

typedef struct {
    Runner *runner;
    const JobRequest *request;
    Recipe recipe;
    Work work;    /* of each run, but for its input */
    Build *build; /* or NULL */
    bool has_failed;
    Error failure; /* why it cannot run at all */
} Job;

/* One run. It borrows from its Job. */
typedef struct {
    JobResults own;
    const Result *compile; /* its own or the Build's; or NULL */
    bool has_failed;       /* the sandbox could not do all of the work */
    Error failure;
} JobRun;

/* Chooses the language's row, and compiles. These fail only with "cancelled". Free in any case. */
int job_prepare(Job *job, Runner *runner, const JobRequest *request, int cancel_fd, Error *err);
/* In a fresh sandbox. Many threads may run one Job at once. */
int job_run(const Job *job, Span input, JobRun *run, Error *err);

void job_free(Job *job);
void job_run_free(JobRun *run);
