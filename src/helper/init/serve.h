/* The resident init: behind finished walls, it starts commands on request and sees them out. */
#pragma once

#include "wire/protocol.h"

/* A program that the init is a fork of, so that its forks can be that program without an exec. */
typedef struct {
    bool (*can_run)(const Exec *exec);
    /* In the command's process, in place of the exec. It does not return. */
    void (*run)(const Exec *exec);
} Resident;

typedef struct {
    const Setup *setup;
    /* It is PID 1, with System V objects of its own: everything that it can see is the sandbox's.
     */
    bool is_alone;
    /* RLIMIT_NPROC binds its commands and counts no one else; if not, the watchdog stands in. */
    bool kernel_counts_processes;
    /* The soft limit on descriptors that commands get, before the init raised its own. */
    uint64_t open_files;
    /* In a command's process, gives up what only the init may have. -1 with errno; may be NULL. */
    int (*confine)(void);
    const Resident *resident; /* may be NULL */
} Service;

/* Returns once the owner has gone or the sandbox has been unused for too long, with nothing left.
 */
int serve(const Service *service);
