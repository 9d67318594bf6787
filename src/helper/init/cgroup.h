/* The init's part in a command's cgroup: the few files that the host has opened for it. */
#pragma once

#include "helper/init/call.h"

/* Puts a process in the command's cgroup, if it has one. Pid 0 is the caller. -1 with errno set. */
int cgroup_enter(const Exec *exec, pid_t pid);
/* Keeps the files, and relieves the watchdog of the limits that the kernel now holds. */
void cgroup_take_over(Call *call, Exec *exec, const Service *service);
/* Kills all of it in one step. */
void cgroup_kill(const Call *call);
/* The time of every process that was ever in it; 0 without one. */
uint64_t cgroup_cpu_us(const Call *call);
