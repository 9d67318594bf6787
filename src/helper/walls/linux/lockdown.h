/* Giving up, for good, what building the walls needed. */
#pragma once

#include "helper/walls/linux/identity.h"
#include "wire/protocol.h"

typedef struct {
    Identity *identity; /* whose final ids are yet to be taken, or NULL */
    bool was_root;
    bool lacks_capabilities; /* bubblewrap has dropped them already */
    unsigned more_pieces;    /* of the filter */
} Lockdown;

/*
 * The last walls behind a finished view, in the one order that every launch uses: ids,
 * no_new_privs, capabilities, the filter and Landlock.
 */
int lockdown(const Setup *setup, Lockdown how, Enforcement *enforcement, Error *err);

/* Its steps, for launches without a view. */

/* Out of reach of ptrace and /proc, and unable to gain anything through exec. */
int lockdown_seal(Error *err);
/* The pieces of the filter (see filter.h) that every backend wants for this Setup. */
unsigned lockdown_pieces(const Setup *setup, bool was_root);
/* Loads them. `listener` is for a filter with PIECE_PROXY_ONLY, and else NULL. */
int lockdown_calls(unsigned pieces, int *listener, Error *err);

/* These return -1 with errno set. Under no_new_privs, the second is enough. */
int drop_bounding_set(void);
/* After lockdown in an image, it leaves those that root has there. */
int drop_capabilities(void);
