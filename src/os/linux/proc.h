/* Reading about the sandbox's processes, also where it has no /proc of its own. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* From now on, uses this descriptor of the host's /proc, whose ids differ from ours. */
void proc_use_hosts(int proc);

/* Calls `visit` with the id of every process in our PID namespace, zombies too. */
void proc_each(void (*visit)(pid_t pid, void *context), void *context);
/* A file or a folder of one process. They fail with errno set. */
bool proc_read(pid_t pid, const char *name, Buf *out);
int proc_open(pid_t pid, const char *name, int flags);
DIR *proc_list(pid_t pid, const char *name);
/* Our id for the process or thread that such a folder lists by this name; 0 if it has none. */
pid_t proc_id_of(const char *name);
/* A pidfd for any thread, where the kernel has such; else -1. */
int proc_watch_thread(pid_t thread);

typedef struct {
    const char *name;
    char state;
    pid_t parent;
    uint64_t cpu_us;
    uint64_t reaped_cpu_us; /* of the children that it has waited for */
    uint64_t threads;
    uint64_t resident; /* bytes */
} ProcStat;

/* Reads the text of /proc/PID/stat. The name stays in the text, which is cut behind it. */
bool proc_parse_stat(char *text, ProcStat *out);

/* The number after a label such as "\nPid:"; 0 if there is none. */
uint64_t number_after(const char *text, const char *label);
