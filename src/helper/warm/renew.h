/* Turning a copy of the launcher's view into a job's own. */
#pragma once

#include "wire/protocol.h"

/*
 * Covers every tmpfs, /proc and /dev/pts with a new one. The launcher's stay beneath, where the
 * kernel has locked them and no path leads. This runs in a new mount namespace, as the init of a
 * new PID namespace.
 */
int view_renew(const Setup *setup, Error *err);
