/* Landlock, which needs no namespace and no privilege. */
#pragma once

#include "os/landlock_abi.h"
#include "wire/protocol.h"

/*
 * A second wall behind a finished view: only what lies beneath our root can be read, and only the
 * writable entries written. A socket of the host's can be used only if a rule names it.
 * Makes the ruleset that the kernel allows, or -1 for none, and records that in `enforcement`.
 * `also_readable` is a folder that only the init holds, or -1.
 */
int landlock_prepare(const Setup *setup, int also_readable, Enforcement *enforcement, int *ruleset,
                     Error *err);
int landlock_enter(int ruleset, Error *err);

/*
 * The only wall around files: the entries are host paths, and nothing else can be opened but
 * `terminals`. With the proxy's port in `enforcement`, TCP leads only there and to the host ports.
 */
int landlock_alone(const Setup *setup, const Strings *terminals, Enforcement *enforcement,
                   Error *err);
