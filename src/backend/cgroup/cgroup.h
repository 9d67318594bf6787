/*
 * Limits that the kernel keeps, where a cgroup is delegated (see home.h).
 *
 *     HOME/hutch-ID/hutch-ID/inside
 *          sandbox  command  its processes
 *
 * The limits are on the command's level, out of reach of a nested sandbox that mounts its own.
 * Whoever makes a level holds a lock on it; one without a lock or a process is anybody's to remove.
 */
#pragma once

#include "wire/protocol.h"

typedef struct Cgroup Cgroup;

/* Leaves NULL if no cgroup is delegated. Call it before starting any process for the sandbox. */
int cgroup_for_sandbox(Cgroup **cgroup, Error *err);
/* NULL for NULL. */
const char *cgroup_path(const Cgroup *cgroup);

/* Leaves NULL if `sandbox` is, or if no limit calls for one. Else the Exec gets its descriptors. */
int cgroup_for_command(Cgroup **cgroup, const char *sandbox, Exec *exec, Error *err);
/* Corrects what the init reported: the usage, and a limit that the kernel enforced. */
void cgroup_account(const Cgroup *cgroup, Outcome *outcome);

/* Removes it, unless processes live on in it or the caller is a fork of its maker. */
void cgroup_close(Cgroup *cgroup);
