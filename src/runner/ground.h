/*
 * What every job's sandbox is made from: the server's policy, with limits where it has none and
 * with nothing writable that another job could see. Many threads may use one at once.
 */
#pragma once

#include "policy/plan.h"

/* Inside. A backend without mounts has it elsewhere, which an open sandbox's `cwd` says. */
#define JOB_FOLDER "/tmp/job"

typedef struct Ground Ground;

/* Copies the policy and the environment, and opens one sandbox to see that it can be done. */
Ground *ground_new(const Policy *policy, Error *err);
void ground_free(Ground *ground);

/* It has a time-out and a memory limit, whatever the server's had. */
const Policy *ground_policy(const Ground *ground);
/* Its `cwd` is JOB_FOLDER, which the first command's parcel makes. `program` may be NULL. */
Plan *ground_plan(const Ground *ground, const char *program, Error *err);
/* A fresh sandbox, the cold way. */
struct hutch_sandbox *ground_open(const Ground *ground, const char *program, bool single,
                                  Error *err);
