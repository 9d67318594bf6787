/* The mark is the hard RLIMIT_LOCKS, which no kernel since 2.4 acts on. */
#include "os/tree.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "base/io.h"
#include "os/linux/keyed.h"
#include "os/linux/proc.h"

static volatile uint64_t mark_key;

void tree_prepare(uint64_t key)
{
    mark_key = key;
}

void tree_forget_key(void)
{
    mark_key = 0;
}

extern void *__libc_stack_end;

__attribute__((no_sanitize("address"))) void keyed_erase_key(void)
{
    /* No call of the init's goes further below the one that starts a command. */
    uintptr_t lowest = ((uintptr_t)__builtin_frame_address(0) - 64 * KIB) & ~(uintptr_t)7;
    for (volatile uint64_t *word = (void *)lowest; (void *)word < __libc_stack_end; word++)
        if (*word == mark_key)
            *word = 0;
    mark_key = 0;
}

long keyed_syscall(long number, long a, long b, long c, long d, long e)
{
    return syscall(number, a, b, c, d, e, mark_key);
}

uint64_t mark_of(pid_t pid)
{
    struct rlimit limit;
    return prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 ? MAX(limit.rlim_max, 1) : 0;
}

static int set_limit(pid_t pid, int resource, uint64_t soft, uint64_t hard)
{
    uint64_t limit[2] = {soft, hard};
    return (int)keyed_syscall(SYS_prlimit64, pid, resource, (long)limit, 0, 0);
}

int mark_set(pid_t pid, uint64_t mark)
{
    return set_limit(pid, RLIMIT_LOCKS, mark, mark);
}

void tree_note(pid_t child UNUSED, uint64_t mark UNUSED)
{
}

void tree_look(void)
{
}

bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool counts_as_child(pid_t pid)
{
    Sample sample;
    return process_sample(pid, &sample) && sample.parent == getpid();
}

int adopt_orphans(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
}

int limit_lower(pid_t pid, int resource, uint64_t soft, uint64_t hard)
{
    struct rlimit limit;
    if (prlimit(pid, resource, NULL, &limit) < 0)
        return -1;
    limit.rlim_max = MIN(limit.rlim_max, hard);
    limit.rlim_cur = MIN(limit.rlim_max, soft);
    return set_limit(pid, resource, limit.rlim_cur, limit.rlim_max);
}

typedef struct {
    void (*visit)(pid_t pid, uint64_t mark, void *context);
    void *context;
    pid_t self;
} Walk;

static void visit_marked(pid_t pid, void *context)
{
    const Walk *walk = context;
    uint64_t mark = pid == walk->self ? 0 : mark_of(pid);
    if (mark)
        walk->visit(pid, mark, walk->context);
}

void tree_each(void (*visit)(pid_t pid, uint64_t mark, void *context), void *context)
{
    proc_each(visit_marked, &(Walk){visit, context, getpid()});
}

static bool read_stat(pid_t pid, Sample *sample, bool *is_zombie)
{
    AUTO_BUF Buf text = {0};
    ProcStat stat;
    if (!proc_read(pid, "stat", &text) || text.size == 0 || !proc_parse_stat(text.data, &stat))
        return false;
    *is_zombie = stat.state == 'Z';
    *sample = (Sample){.live_thread = pid,
                       .parent = stat.parent,
                       .cpu_us = stat.cpu_us + stat.reaped_cpu_us,
                       .threads = stat.threads,
                       .resident = stat.resident};
    return true;
}

static pid_t other_thread(pid_t pid)
{
    AUTO_DIR DIR *listing = proc_list(pid, "task");
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        pid_t thread = proc_id_of(entry->d_name);
        if (thread > 0 && thread != pid)
            return thread;
    }
    return pid;
}

static uint64_t swapped_out(pid_t pid)
{
    struct sysinfo host;
    AUTO_BUF Buf status = {0};
    if (sysinfo(&host) < 0 || host.freeswap == host.totalswap || !proc_read(pid, "status", &status))
        return 0;
    return number_after(buf_text(&status), "\nVmSwap:") * KIB;
}

bool process_sample(pid_t pid, Sample *sample)
{
    bool is_zombie = false;
    if (!read_stat(pid, sample, &is_zombie))
        return false;
    /* Once its main thread has exited, /proc shows the memory only under another thread. */
    if (is_zombie && sample->threads > 1)
        read_stat(other_thread(pid), sample, &is_zombie);
    sample->resident += swapped_out(sample->live_thread);
    return true;
}

uint64_t peak_memory_of(const struct rusage *usage)
{
    return (uint64_t)usage->ru_maxrss * KIB;
}

/* The field has 16 bits, so on a machine with more threads a limit is noticed late. */
uint64_t threads_on_machine(void)
{
    struct sysinfo host;
    return sysinfo(&host) == 0 && host.procs > 0 ? host.procs : UINT64_MAX;
}
