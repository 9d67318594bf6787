/*
 * Darwin has nothing that a process inherits, cannot shed and shows to another, and its orphans go
 * to launchd. So the marks are kept here, and each look passes them on: to the children of marked
 * processes, and to the others in their sessions.
 *
 * A process that leaves both between two looks is a stray. Seatbelt's badge still shows that it is
 * the sandbox's, but not which command's. Without a badge it is lost.
 */
#include "os/darwin/tree.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/wait.h>

#include "os/darwin/private.h"
#include "os/darwin/process.h"

enum {
    NOBODYS_MARK = 1,
    SPARE_PIDS = 256, /* for those that start while we list */
};

typedef struct {
    pid_t pid;
    pid_t parent;
    pid_t session; /* -1 for a zombie that was never seen alive */
    uint64_t born_us;
    uint64_t mark;
} Member;

typedef VEC(Member) Members;

static Members members;
static const char *badge;
static uint64_t stray_mark; /* that of the only child so far, else NOBODYS_MARK */
static uint64_t first_born_us;

void tree_prepare(uint64_t key UNUSED)
{
}

void tree_forget_key(void)
{
}

void tree_know_badge(const char *name)
{
    badge = name;
}

static bool describe(pid_t pid, Member *member)
{
    struct proc_bsdinfo info;
    if (pid <= 0 || !process_describe(pid, &info))
        return false;
    *member = (Member){pid, (pid_t)info.pbi_ppid, getsid(pid), process_born_us(&info)};
    return true;
}

void tree_note(pid_t child, uint64_t mark)
{
    Member member;
    stray_mark = stray_mark ? NOBODYS_MARK : mark;
    if (!describe(child, &member))
        return;
    member.mark = mark;
    first_born_us = first_born_us ?: member.born_us;
    vec_push(&members, member);
    members.failed = false;
}

static const Member *find(pid_t pid)
{
    vec_each (member, &members)
        if (member->pid == pid)
            return member;
    return NULL;
}

/* What is left holds on to its id and its session's, so neither can have become a stranger's. */
static void forget_the_gone(void)
{
    size_t kept = 0;
    vec_each (member, &members) {
        Member now;
        if (!describe(member->pid, &now) || now.born_us != member->born_us)
            continue;
        member->session = now.session > 0 ? now.session : member->session;
        members.items[kept++] = *member;
    }
    members.count = kept;
}

/* A process without a sandbox may look up any name, so a second one must be refused. */
static bool has_badge(pid_t pid)
{
    int filter = SANDBOX_FILTER_GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT;
    return badge && *badge && sandbox_check(pid, "mach-lookup", filter, badge) == 0 &&
           sandbox_check(pid, "mach-lookup", filter, "sandbox.hutch-nobody") == 1;
}

static uint64_t inherited_mark(const Member *newcomer, pid_t our_session)
{
    const Member *parent = find(newcomer->parent);
    if (parent)
        return parent->mark;
    bool has_own_session = newcomer->session > 0 && newcomer->session != our_session;
    vec_each (member, &members)
        if (has_own_session &&
            (newcomer->session == member->pid || newcomer->session == member->session))
            return member->mark;
    return has_badge(newcomer->pid) ? stray_mark : 0;
}

static void list_newcomers(Members *newcomers)
{
    int size = MAX(proc_listpids(PROC_RUID_ONLY, getuid(), NULL, 0), 0);
    size += SPARE_PIDS * (int)sizeof(pid_t);
    AUTO_FREE pid_t *pids = malloc((size_t)size);
    size = pids ? proc_listpids(PROC_RUID_ONLY, getuid(), pids, size) : 0;
    for (int at = 0; at < size / (int)sizeof *pids; at++) {
        Member member;
        if (pids[at] != getpid() && !find(pids[at]) && describe(pids[at], &member) &&
            member.born_us >= first_born_us)
            vec_push(newcomers, member);
    }
}

static int by_birth(const void *a, const void *b)
{
    uint64_t first = ((const Member *)a)->born_us;
    uint64_t second = ((const Member *)b)->born_us;
    return (first > second) - (first < second);
}

void tree_look(void)
{
    AUTO_VEC Members newcomers = {0};
    if (!first_born_us)
        return;
    list_newcomers(&newcomers);
    forget_the_gone();
    vec_sort(&newcomers, by_birth);
    pid_t our_session = getsid(0);
    vec_each (newcomer, &newcomers)
        if ((newcomer->mark = inherited_mark(newcomer, our_session)))
            vec_push(&members, *newcomer);
    members.failed = false;
}

uint64_t mark_of(pid_t pid)
{
    const Member *member = find(pid);
    return pid == 0 ? UINT64_MAX : member ? member->mark : 0;
}

/* A new process has nothing to do: its parent calls tree_note. */
int mark_set(pid_t pid, uint64_t mark UNUSED)
{
    errno = ENOTSUP;
    return pid == 0 ? 0 : -1;
}

int limit_lower(pid_t pid, int resource, uint64_t soft, uint64_t hard)
{
    struct rlimit limit;
    errno = ENOTSUP;
    if (pid != 0 || getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_max = MIN(limit.rlim_max, hard);
    limit.rlim_cur = MIN(limit.rlim_max, soft);
    return setrlimit(resource, &limit);
}

/* The marks stand in for that. */
int adopt_orphans(void)
{
    return 0;
}

bool has_children(void)
{
    siginfo_t info;
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
        return true;
    tree_look();
    return members.count > 0;
}

bool counts_as_child(pid_t pid)
{
    return find(pid) != NULL;
}

void tree_each(void (*visit)(pid_t pid, uint64_t mark, void *context), void *context)
{
    tree_look();
    for (size_t at = 0; at < members.count; at++)
        visit(members.items[at].pid, members.items[at].mark, context);
}

/* A tick is a nanosecond only on Intel. */
static uint64_t ticks_to_us(uint64_t ticks)
{
    static mach_timebase_info_data_t tick;
    if (tick.denom == 0 && mach_timebase_info(&tick) != KERN_SUCCESS)
        return 0;
    return ticks / 1000 * tick.numer / tick.denom;
}

bool process_sample(pid_t pid, Sample *sample)
{
    struct proc_bsdinfo info;
    struct rusage_info_v2 used;
    struct proc_taskinfo task = {0};
    if (!process_describe(pid, &info) ||
        proc_pid_rusage(pid, RUSAGE_INFO_V2, (rusage_info_t *)&used) < 0)
        return false;
    bool lives = proc_pidinfo(pid, PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task;
    *sample = (Sample){.cpu_us = ticks_to_us(used.ri_user_time + used.ri_system_time +
                                             used.ri_child_user_time + used.ri_child_system_time),
                       .resident = lives ? used.ri_phys_footprint : 0,
                       .threads = (uint64_t)MAX(task.pti_threadnum, 1),
                       .parent = (pid_t)info.pbi_ppid,
                       .live_thread = pid};
    return true;
}

uint64_t peak_memory_of(const struct rusage *usage)
{
    return (uint64_t)usage->ru_maxrss;
}

/* The footprint is what Darwin itself charges a process for, compressed pages included. */
uint64_t memory_of_processes(const Pids *pids)
{
    uint64_t total = 0;
    Sample sample;
    vec_each (pid, pids)
        total += process_sample(*pid, &sample) ? sample.resident : 0;
    return total;
}

/* Darwin has no memfd, and the profile refuses System V's calls. */
uint64_t memory_in_unnamed_files(const Pids *pids UNUSED)
{
    return 0;
}

uint64_t memory_in_segments(void)
{
    return 0;
}

uint64_t threads_on_machine(void)
{
    return UINT64_MAX;
}
