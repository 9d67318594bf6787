/* The init's main loop: once the walls are up, it starts commands on request and reaps them. */
#pragma once

#include "wire/protocol.h"

/* The warm interpreter. The init is a fork of it, so a command can run it without an exec. */
typedef struct {
    bool (*can_run)(const Exec *exec);
    /* In the command's process, in place of the exec. It does not return. */
    void (*run)(const Exec *exec);
} Resident;

typedef struct {
    const Setup *setup;
    /* It is PID 1 in its own IPC namespace, so all that it sees belongs to the sandbox. */
    bool is_alone;
    /* RLIMIT_NPROC binds its commands and counts no one else; if not, the watchdog stands in. */
    bool kernel_counts_processes;
    /* The soft limit on descriptors that commands get, before the init raised its own. */
    uint64_t open_files;
    /* In a command's process, gives up what only the init may have. -1 with errno; may be NULL. */
    int (*confine)(void);
    /* For walls that were built ahead of time: whether they still hold. May be NULL. */
    int (*check_walls)(const Setup *setup, Error *err);
    const Resident *resident; /* may be NULL */
} Service;

/* Returns when the owner has gone or the sandbox has idled out, with no process left. */
int serve(const Service *service);
/* Offers each process to `kill_one`, and reaps, until no child is left or the time is up. */
void end_children(void (*kill_one)(pid_t pid, uint64_t mark, void *context), uint64_t patience_us);
