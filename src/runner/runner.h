/* From a request of `POST /run_code` to its reply. Many threads may use one Runner at once. */
#pragma once

#include "base/json_writer.h"
#include "policy/policy.h"

typedef struct hutch_runner Runner;

/* Copies the policy, which is the ceiling of every job, and refuses one that no job could run in.
 */
Runner *runner_new(const Policy *policy, Error *err);
void runner_free(Runner *runner);

/*
 * Parses the request, runs the job and waits for it. The job is killed once `cancel_fd` is readable
 * or hung up; it is never read, and may be -1. A sandbox's failure is a reply. It fails, before it
 * has written anything, with the code "request", "cancelled" or "no_memory".
 */
int runner_run(Runner *runner, const char *body, size_t size, int cancel_fd, JsonWriter *reply,
               Error *err);

/* How jobs get their sandboxes at present; see warm_describe. */
json_t *runner_describe_launch(Runner *runner);
