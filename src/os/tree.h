/*
 * Finding and measuring the processes of one command, from inside the sandbox.
 *
 * A command's mark is a number that all its descendants inherit and none can shed, however they
 * detach. A mark can only be replaced by a lower one. Darwin only comes close: see darwin/tree.c.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/vec.h"

typedef VEC(pid_t) Pids;

/* Readies the rest. `key` is what the system call filter wants to see when a mark is set. */
void tree_prepare(uint64_t key);
/* Forgets the key, in a copy of the init that goes on to handle what commands have written. */
void tree_forget_key(void);

/* 0 if the process is gone or someone else's. Pid 0 is the caller. */
uint64_t mark_of(pid_t pid);
int mark_set(pid_t pid, uint64_t mark);

/* For a system that keeps no marks itself: call this after each fork, in the parent... */
void tree_note(pid_t child, uint64_t mark);
/* ...and this before a child is reaped or killed, while what it started can still be traced. */
void tree_look(void);

/* Sets a resource limit, clamped to the hard limit that the process has now. */
int limit_lower(pid_t pid, int resource, uint64_t soft, uint64_t hard);

/* Makes descendants whose parent dies the caller's children, as they would be PID 1's. */
int adopt_orphans(void);
/* Zombies count. So do, where orphans cannot be adopted, all descendants that are known. */
bool has_children(void);
bool counts_as_child(pid_t pid);

/* Calls `visit` for every process in view but the caller, zombies too. */
void tree_each(void (*visit)(pid_t pid, uint64_t mark, void *context), void *context);

typedef struct {
    uint64_t cpu_us;   /* its own, and that of the children it has reaped */
    uint64_t resident; /* with swap; quick, but counts shared pages and files in full */
    uint64_t threads;
    pid_t parent;
    pid_t live_thread; /* through which its memory can be seen */
} Sample;

bool process_sample(pid_t pid, Sample *sample);
/* In bytes, of a child that wait4 has reaped. */
uint64_t peak_memory_of(const struct rusage *usage);

/* In microseconds. */
static inline uint64_t cpu_time_of(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
}

/* Of the whole machine, in one system call; UINT64_MAX if that cannot be told. */
uint64_t threads_on_machine(void);

/* Memory in files that these processes hold open and that have no name. */
uint64_t memory_in_unnamed_files(const Pids *pids);
/* That, and their share of all other memory that no file stands behind. Slow. */
uint64_t memory_of_processes(const Pids *pids);
/* Memory in the sandbox's System V segments. */
uint64_t memory_in_segments(void);
