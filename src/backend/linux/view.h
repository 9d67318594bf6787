/* Building the file system that commands see, from a Plan's entries. */
#pragma once

#include "backend/linux/identity.h"

/*
 * Runs in a new mount namespace, as the init of a new PID namespace, and makes the result our root.
 * Returns the stock (see guards.h).
 */
int view_build(const Setup *setup, Identity *identity, Standing *standing, Error *err);
