/* What is done in a job's sandbox: put files, compile, run, fetch files. */
#pragma once

#include "runner/config.h"
#include "runner/request.h"
#include "sandbox/process.h"

/* Relative to the job's folder. */
#define JOB_CACHE "../cache"

typedef struct {
    const char *line; /* as in the table of languages; NULL if there is no such step */
    Span input;
    uint64_t timeout_us;
    uint64_t memory; /* 0 for the policy's */
} JobStep;

typedef struct {
    const Language *language; /* for its variables */
    const Buf *cache;         /* a bundle, or NULL */
    const Buf *files;         /* a bundle that is not empty */
    JobStep compile;
    JobStep run;
    const Strings *fetch; /* or NULL */
    bool is_warmup;       /* fetches the cache, and has all the time of its steps */
    int cancel_fd;
} Work;

/* Start it as {0}. A step that was not reached is NULL. */
typedef struct {
    Result *compile;
    Result *run;
    Result *fetch; /* its stdout is a bundle */
    bool was_warm;
} JobResults;

/* The first program that it starts, which may lead to a toolchain. */
const char *work_program(const Work *work, Arena *arena);
/* Whether one command does all of it. */
bool work_is_single(const Work *work);
/*
 * Does it in a fresh sandbox. Whatever the job's code does is in the JobResults. A failure is the
 * sandbox's, or has the code "cancelled", "files" or "not_installed".
 */
int work_do(const Work *work, Sandbox *sandbox, JobResults *results, Error *err);
/* The same in a sandbox that it opens the cold way. */
int work_do_cold(const Work *work, const JobConfig *config, JobResults *results, Error *err);
void job_results_free(JobResults *results);

static inline bool step_succeeded(const Result *result)
{
    return result->status == STATUS_EXITED && result->exit_code == 0 && !result->has_error;
}

/* It wrote more than "max_output". */
static inline bool step_lost_output(const Result *result)
{
    return result->has_error && same(result->error.code, "output");
}
