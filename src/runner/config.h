/*
 * What every job's sandbox is made from: the server's policy, with limits where it has none and
 * with nothing writable that another job could see. Many threads may use one at once.
 */
#pragma once

#include "sandbox/sandbox.h"

/* Inside. A backend without mounts has it elsewhere, which an open sandbox's `cwd` says. */
#define JOB_FOLDER "/tmp/job"

typedef struct {
    Policy *policy;      /* it has a time-out and a memory limit, whatever the server's had */
    Strings environment; /* ends with NULL; the strings are in the policy's arena */
    bool is_in_place;    /* the backend cannot mount, so its /dev/shm would be the host's */
} JobConfig;

/* Copies the policy and the environment, and opens one sandbox to see that it can be done. */
int job_config_init(JobConfig *config, const Policy *policy, Error *err);
/* Also after a failure. */
void job_config_free(JobConfig *config);

/* Its `cwd` is JOB_FOLDER, which the first command's bundle makes. `program` may be NULL. */
SandboxConfig job_config_sandbox(const JobConfig *config, const char *program, bool single);
