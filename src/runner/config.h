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

/* What differs between one job's sandbox and another's. */
typedef struct {
    const char *program; /* which may lead to a toolchain; or NULL */
    bool single;         /* see Lifetime */
} SandboxKind;

/* Its `cwd` is JOB_FOLDER, which the first command's bundle makes. */
SandboxConfig job_config_sandbox(const JobConfig *config, SandboxKind kind);
/* Opens that, the cold way. */
Sandbox *job_config_open(const JobConfig *config, SandboxKind kind, Error *err);
