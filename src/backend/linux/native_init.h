/*
 * The init's half of a native launch. It makes the remaining namespaces, mounts /etc and locks
 * itself down, while the builder (stage_native.c) mounts the rest on another core. They exchange:
 *
 *     init     READY: an errno, or 0 and a new /proc, which shows its maker's PID namespace
 *     builder  SETUP: the SHARED descriptors
 *     builder  PLAN, unless it had come before the init was made
 *     init     READY: /etc is there
 *     builder  READY: the Standing, and the BUILT descriptors
 *
 * A builder that fails tells the host and exits. The init speaks to the host only after the last
 * message, or the builder's exit, so its words follow the builder's.
 */
#pragma once

#include "backend/linux/identity.h"

enum {
    SHARED_ROOT,
    SHARED_STOCK,
};

enum {
    BUILT_ROOT,
    BUILT_NAMESPACE,
    BUILT_RULESET, /* Landlock's; left out where there is none */
    BUILT_COUNT,
};

int native_init(Setup *setup, Identity *identity, int builder, Error *err);
