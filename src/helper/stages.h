/* What hutch-init can be started to do. Each talks to the host on LIFELINE_FD. */
#pragma once

#include "wire/protocol.h"

/* Returns 0 when its work is done, or -1 for the Error to be sent to the host. */
typedef int Stage(Setup *setup, Error *err);

/* Reads the Setup, runs the stage, and exits. */
_Noreturn void stage_run(Stage *stage);

/* Builds the native walls, and becomes the init behind them. */
int stage_native(Setup *setup, Error *err);
/* Started by bubblewrap as PID 1: adds the walls that it cannot build, and becomes the init. */
int stage_bwrap(Setup *setup, Error *err);
/* Without namespaces: Landlock and seccomp; or whatever of seccomp there is. */
int stage_landlock(Setup *setup, Error *err);
int stage_none(Setup *setup, Error *err);
/* On macOS, whose only other stage is `none`. */
int stage_seatbelt(Setup *setup, Error *err);
/* Puts back the guards of a running sandbox. */
int stage_repair(Setup *setup, Error *err);
/* Adds to a running sandbox: a path of the host's, or the sockets of a relay. */
int stage_grant(Setup *setup, Error *err);
int stage_network(Setup *setup, Error *err);
/* Tries each thing that a backend needs, and sends READY or FAILED for each. */
int stage_probe(Setup *setup, Error *err);

/* Waits for the second half of the Setup, unless it is there already. */
int receive_plan(Setup *setup, Error *err);
int tell_host(MessageType type, const void *data, size_t size, int fd, Error *err);
/* Lets the init hold many descriptors. Returns the soft limit as it was, for the commands. */
uint64_t raise_open_files(void);
