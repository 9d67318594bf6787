/*
 * A sandbox without a PID namespace. Nothing then ends its processes when the init dies, and
 * nothing keeps commands from killing the init. So a reaper stays outside the walls: when the init
 * or the owner ends, it kills all that is left and removes the private folders.
 */
#pragma once

#include "wire/protocol.h"

typedef struct {
    /* In the init, before it serves. It may set `listener`, which then goes to the reaper. */
    int (*build)(const Setup *setup, Enforcement *enforcement, int *listener, Error *err);
    /* In the reaper, when the listener is readable. */
    void (*answer)(int listener);
} Walls;

/* The Plan must have been received. Returns in both processes, when their work is done. */
int reaper_run(Setup *setup, const Walls *walls, Enforcement *enforcement, Error *err);
