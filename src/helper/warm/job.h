/* A fork of the launcher becomes the init of one job. */
#pragma once

#include "helper/init/serve.h"
#include "helper/walls/linux/identity.h"

typedef struct {
    Setup setup;        /* the launcher's mounts; each job adds its traits and its door */
    Ids inside;         /* of a job's commands */
    Ids outside;        /* the launcher's own */
    pid_t last_used_id; /* no process of a job gets an id up to this one */
    const Resident *resident;
} JobTemplate;

/* Runs as the first process of new user and PID namespaces. */
_Noreturn void job_become_init(JobTemplate *base, int lifeline);
