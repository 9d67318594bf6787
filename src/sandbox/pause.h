/* Holding all of a sandbox's processes still, so that its files can be copied as of one moment. */
#pragma once

#include "os/tree.h"
#include "sandbox/sandbox.h"

/*
 * Returns a descriptor once every process has stopped; commands that are asked for meanwhile wait.
 * They go on when it is closed, and so also if its holder dies. It may be passed to another
 * process. The error is "busy" if some process does not stop.
 */
int sandbox_pause(Sandbox *sandbox, Error *err);
/* Lets them go on. It fails if any has run since the pause began, or if the sandbox has ended. */
int sandbox_resume(int pause, Error *err);
/* The same for the processes with these ids inside. All others are killed. */
int sandbox_resume_only(int pause, const Pids *spared, Error *err);
/* Lets them go on, and closes the descriptor. */
void pause_release(int *pause);

#define AUTO_PAUSE CLEANUP(pause_release)
