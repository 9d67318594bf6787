/* Landlock, which needs no namespace and no privilege. */
#pragma once

#include "wire/protocol.h"

enum {
    LANDLOCK_ABI_REFER = 2, /* before it, no file could be moved to another folder */
    LANDLOCK_ABI_NETWORK = 4,
    LANDLOCK_ABI_SCOPES = 6,
};

/* 0 if the kernel has none. */
int landlock_abi(void);

/*
 * A second wall behind a finished view: only what lies beneath our root can be read, and only the
 * writable entries written. Does what the kernel allows, and records that in `standing`.
 */
int landlock_behind_view(const Setup *setup, Standing *standing, Error *err);
