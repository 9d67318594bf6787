/*
 * `hutch run` clones its own init instead of spawning hutch-init, which saves starting a program
 * and a process. It does so before it has read anything, so the clone's only secrets are the
 * arguments and the environment, and it wipes those. The library never does this.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int watch;    /* see process_watch */
    int lifeline; /* the host's end */
} OwnInit;

/* For main() alone. Returns false where that is not possible; hutch-init then finds out why. */
bool own_init_clone(char **argv, OwnInit *init);
