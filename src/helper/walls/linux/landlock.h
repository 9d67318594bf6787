/* Landlock, which needs no namespace and no privilege. */
#pragma once

#include "os/landlock_abi.h"
#include "wire/protocol.h"

/*
 * A second wall behind a finished view: only what lies beneath our root can be read, and only the
 * writable entries written. A socket of the host's can be used only if a rule names it.
 * Does what the kernel allows, and records that in `standing`. `also_readable` is a folder that
 * only the init holds, or -1.
 */
int landlock_behind_view(const Setup *setup, int also_readable, Enforcement *enforcement,
                         Error *err);
/* The same in two steps, for two processes. The ruleset is -1 unless landlock_is_used. */
int landlock_prepare(const Setup *setup, int also_readable, Enforcement *enforcement, int *ruleset,
                     Error *err);
int landlock_enter(int ruleset, Error *err);
bool landlock_is_used(const Enforcement *enforcement);

/*
 * The only wall around files: the entries are host paths, and nothing else can be opened but
 * `terminals`. With the proxy's port in `standing`, TCP leads only there and to the host ports.
 */
int landlock_alone(const Setup *setup, const Strings *terminals, Enforcement *enforcement,
                   Error *err);
