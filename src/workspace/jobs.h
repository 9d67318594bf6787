/*
 * Commands that run on without a caller, kept by the keeper. Many threads may use these at once.
 * A job's two streams go to one log, which is kept also after the workspace has stopped.
 */
#pragma once

#include "sandbox/process.h"
#include "workspace/store.h"

enum {
    JOBS_MAX_RUNNING = 256,
    JOBS_MAX_KEPT = 100,      /* of those that have ended; the oldest is forgotten */
    JOB_LOG_SIZE = MIB,       /* its end, which is in memory while it runs */
    JOB_LOG_LIMIT = 64 * MIB, /* up to here its start is kept too, in a file */
};

typedef struct Jobs Jobs;

/* How long a function may wait. */
typedef struct {
    int timeout_ms; /* -1 for no end */
    int cancel_fd;  /* stops waiting when this is readable; -1 for none */
} Patience;

/* Both must outlive it. NULL if memory runs out. */
Jobs *jobs_new(const Store *store, Sandbox *sandbox);
/* Stop the sandbox first. Waits until every job's end is stored. */
void jobs_free(Jobs *jobs);

/*
 * Returns the job's number. It sets the Command's `background` and "merge_stderr". A program that
 * cannot be executed gives a job that ends as "not_started".
 */
int jobs_start(Jobs *jobs, Command *command, Error *err);

/*
 * A job is described as {"id", "command": [...], "started": seconds since 1970, "pid", "running",
 * "log_bytes", "result"}. The result has no output in it; it is null while the job runs, and if
 * the keeper was killed. An unknown number is the error "no_job".
 */
json_t *jobs_list(Jobs *jobs, Error *err);
/* Describes it once it has ended, or patience has run out. */
json_t *jobs_wait(Jobs *jobs, int id, Patience patience, Error *err);
typedef enum {
    LOG_END,   /* skips all but the last JOB_LOG_SIZE */
    LOG_WHOLE, /* skips only what was not kept */
} LogPart;

/*
 * Waits until the log goes past `*offset` or the job ends, and adds at most `limit` bytes from
 * there. Moves `*offset` past them, and describes the job.
 */
json_t *jobs_read(Jobs *jobs, int id, LogPart part, uint64_t *offset, size_t limit, Buf *out,
                  Patience patience, Error *err);

/* For a Command with `input_open`. Returns how much was taken before patience ran out. */
ssize_t jobs_write(Jobs *jobs, int id, const void *data, size_t size, Patience patience,
                   Error *err);
int jobs_close_input(Jobs *jobs, int id, Error *err);
/* For a Command with a `window`. A job that has ended is no error. */
int jobs_resize(Jobs *jobs, int id, int columns, int rows, Error *err);
/* 0 cancels all that it started; follow it with jobs_wait. A job that has ended is no error. */
int jobs_kill(Jobs *jobs, int id, int signal, Error *err);
