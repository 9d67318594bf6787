/* What the kernel's scheduler knows of a process's threads, from inside the sandbox. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Sums over threads. Start it as {0}. */
typedef struct {
    uint64_t runnable;  /* on a core, or waiting for one */
    uint64_t ran_us;    /* on a core */
    uint64_t waited_us; /* for a core. A wait is counted only once it is over */
    uint64_t ids;       /* changes when a thread comes or goes */
} ThreadTimes;

/* Adds nothing where the system does not say. */
void thread_times_add(ThreadTimes *sum, pid_t pid);
/* Gives each thread of the process at least this nice value. */
void threads_renice(pid_t pid, int nice);
