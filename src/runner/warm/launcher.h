/* One launcher: an interpreter in a sandbox of its own, whose forks become sandboxes. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct Launcher Launcher;

/* `note` gets what went wrong with --preload. */
Launcher *launcher_start(SandboxConfig jobs, Buf *note, Error *err);
/* It ends once the last holder, and the last Sandbox that it opened, have let go. */
Launcher *launcher_hold(Launcher *launcher);
void launcher_drop(Launcher *launcher);

/* A failure with the code "stale" means that it will open no more. */
Sandbox *launcher_open(Launcher *launcher, Lifetime lifetime, Error *err);
