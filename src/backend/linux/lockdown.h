/* Giving up, for good, what building the walls needed. */
#pragma once

#include "wire/protocol.h"

/* Out of reach of ptrace and /proc, and unable to gain anything through exec. */
int lockdown_seal(Error *err);
/* Keeps the capability that the watchdog needs, if it has it, and lets no program inherit any. */
int lockdown_capabilities(Error *err);
/* Loads the filter that goes with this Setup. */
int lockdown_calls(const Setup *setup, bool was_root, Error *err);

/* For a command's process. -1 with errno set. */
int drop_capabilities(void);
