#include "helper/init/cgroup.h"

#include <stdio.h>

#include "base/io.h"

int cgroup_enter(const Exec *exec, pid_t pid)
{
    if (!exec->traits.has_cgroup)
        return 0;
    /* The kernel goes by the rights of whoever opened the file. */
    char text[16];
    snprintf(text, sizeof text, "%d", pid);
    return write_all(exec->cgroup[CGROUP_PROCS], text, strlen(text));
}

void cgroup_take_over(Call *call, Exec *exec, const Service *service)
{
    if (!exec->traits.has_cgroup)
        return;
    /* From an earlier request on this channel, which failed. */
    close_fd(&call->cgroup.kill);
    close_fd(&call->cgroup.cpu);
    call->cgroup.kill = take_fd(&exec->cgroup[CGROUP_KILL]);
    call->cgroup.cpu = take_fd(&exec->cgroup[CGROUP_CPU]);
    call->limits.memory = 0;
    /* RLIMIT_NPROC still bounds the whole sandbox, and only the watchdog sees that strike. */
    if (!service->kernel_counts_processes)
        call->limits.processes = 0;
}

void cgroup_kill(const Call *call)
{
    if (call->cgroup.kill >= 0)
        best_effort(write(call->cgroup.kill, "1", 1));
}

uint64_t cgroup_cpu_us(const Call *call)
{
    static const char key[] = "usage_usec ";
    char text[64] = "";
    if (call->cgroup.cpu < 0 || pread(call->cgroup.cpu, text, sizeof text - 1, 0) < 0 ||
        !starts_with(text, key))
        return 0;
    return strtoull(text + strlen(key), NULL, 10);
}
