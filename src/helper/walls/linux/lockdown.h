/* Giving up, for good, what building the walls needed. */
#pragma once

#include "wire/protocol.h"

/* Out of reach of ptrace and /proc, and unable to gain anything through exec. */
int lockdown_seal(Error *err);
/* Keeps the capability that the watchdog needs, if it has it, and lets no program inherit any. */
int lockdown_capabilities(Error *err);
/* The pieces of the filter (see filter.h) that every backend wants for this Setup. */
unsigned lockdown_pieces(const Setup *setup, bool was_root);
/* Loads them. `listener` is for a filter with PIECE_PROXY_ONLY, and else NULL. */
int lockdown_calls(unsigned pieces, int *listener, Error *err);

/* These return -1 with errno set. Under no_new_privs, the second is enough. */
int drop_bounding_set(void);
int drop_capabilities(void);
int keep_watchdog_capability(void);
