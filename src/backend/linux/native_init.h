/*
 * The init's half of a native launch. It makes the remaining namespaces and locks itself down while
 * the builder (stage_native.c) mounts the view on another core. They exchange three messages:
 *
 *     init     READY: an errno, or 0 and a new /proc, which shows its maker's PID namespace
 *     builder  PLAN
 *     builder  READY: the Standing, and the descriptors below
 *
 * A builder that fails tells the host and exits. The init speaks to the host only after the last
 * message, so its words follow the builder's.
 */
#pragma once

#include "backend/linux/identity.h"

enum {
    BUILT_ROOT,
    BUILT_STOCK,
    BUILT_NAMESPACE,
    BUILT_RULESET, /* Landlock's; left out where there is none */
    BUILT_COUNT,
};

int native_init(Setup *setup, Identity *identity, int builder, Error *err);
