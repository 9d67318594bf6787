/* What is done in one sandbox: put files, compile, run, fetch files. */
#pragma once

#include "runner/admission.h"
#include "runner/recipe.h"
#include "sandbox/process.h"

/* Relative to the job's folder. */
#define JOB_CACHE "../cache"

typedef struct {
    const Strings *argv; /* NULL, or without words, if there is no such step */
    Span input;
    uint64_t timeout_us; /* less its waits for a core. The policy's holds on the clock */
    uint64_t memory;     /* 0 for the policy's */
} JobStep;

/* What a language's warm-up has made for its compiler. */
typedef struct {
    const char *variable; /* that names JOB_CACHE */
    Buf tree;             /* which goes there */
    int shared_file;      /* sealed. The compiler has it as descriptor 3; or -1 */
} WarmCache;

typedef struct {
    const Recipe *recipe;
    const WarmCache *cache; /* or NULL */
    const Buf *built;       /* the job's folder as a compiler has left it, as a tree; or NULL */
    JobStep compile;
    JobStep run;
    /* At most one of these. */
    const Strings *fetch;
    const char *fetch_tree;
    uint64_t fetch_limit;
    bool is_own; /* hutch's and no job's, so the policy's limits on time do not hold */
    int cancel_fd;
} Work;

/* Start it as {0}. A step that was not reached is NULL. */
typedef struct {
    Result *compile;
    Result *run;
    Result *fetch; /* its stdout is a bundle */
    bool was_warm;
} JobResults;

/* The program that leads to its toolchain. */
const char *work_program(const Work *work);
/* Whether one command does all of it. */
bool work_is_single(const Work *work);
/*
 * Does it in a fresh sandbox. Whatever the job's code does is in the JobResults. A failure is the
 * sandbox's, or has the code "cancelled", "files" or "not_installed".
 */
int work_do(const Work *work, Sandbox *sandbox, Slot *slot, JobResults *results, Error *err);
void job_results_free(JobResults *results);

#define AUTO_JOB_RESULTS CLEANUP(job_results_free)

static inline bool step_succeeded(const Result *result)
{
    return result && result->status == STATUS_EXITED && result->exit_code == 0 &&
           !result->has_error;
}

/* It wrote more than "max_output". */
static inline bool step_lost_output(const Result *result)
{
    return result->has_error && same(result->error.code, "output");
}

/* All that was fetched, or NULL if that has failed or was too much. */
static inline Buf *fetched_whole(const JobResults *results)
{
    Output *sent = step_succeeded(results->fetch) ? &results->fetch->output[0] : NULL;
    return sent && !sent->truncated && !sent->kept.failed ? &sent->kept : NULL;
}
