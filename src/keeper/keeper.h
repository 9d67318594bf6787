/* The process that holds one workspace open. */
#pragma once

#include "base/error.h"

/*
 * Leaves its parent and serves until the workspace stops. Descriptor LINK_BOOT_FD is a connection
 * to the client that spawned it, who is told of any failure. Returns the exit status.
 */
int keeper_main(const char *state, const char *name);
