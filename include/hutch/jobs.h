/*
 * Jobs: a piece of source code, compiled and run in a fresh sandbox. Include <hutch.h>, not this
 * file. Requests and replies are the JSON of `POST /run_code`; the manual is docs/jobs.md.
 */
#ifndef HUTCH_JOBS_H
#define HUTCH_JOBS_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hutch_runner hutch_runner;
typedef struct hutch_cancel hutch_cancel;

/*
 * The policy is the ceiling of every job; NULL is the default one. It is copied, and so is the
 * environment. A fork of the caller must make a runner of its own.
 */
hutch_runner *hutch_runner_new(const hutch_policy *policy, hutch_error **error);
/* The same with a file that adds or changes languages: see docs/languages.md. It may be NULL. */
hutch_runner *hutch_runner_new_with_languages(const hutch_policy *policy, const char *path,
                                              hutch_error **error);
/* No job may be running. */
void hutch_runner_free(hutch_runner *runner);

/*
 * Runs one job and waits for its reply. Many threads may do so at once, and each job starts when
 * the machine has room for it. `cancel` may be NULL. A sandbox that fails gives a reply too, whose
 * status is "SandboxError". The errors are "request", for one that is not valid, "cancelled" and
 * "no_memory".
 */
char *hutch_run_code(hutch_runner *runner, const char *request, const hutch_cancel *cancel,
                     hutch_error **error);

/* Once set, it ends every job that has it or is given it later. */
hutch_cancel *hutch_cancel_new(hutch_error **error);
/* For any thread, or a signal handler. */
void hutch_cancel_set(hutch_cancel *cancel);
/* No job that has it may be running. */
void hutch_cancel_free(hutch_cancel *cancel);

#ifdef __cplusplus
}
#endif

#endif
