#include "helper/init/idle.h"

#include "base/clock.h"
#include "helper/init/spawn.h"
#include "os/tree.h"

enum {
    LOOKS_PER_PERIOD = 8,
    /* Processor time is counted in ticks of 10 ms. */
    MIN_LOOK_INTERVAL_US = 100 * 1000,
    /* A server that only waits still runs its timers. Work takes one part in this many, or more. */
    BUSY_SHARE = 100,
};

typedef struct {
    const Service *service;
    uint64_t cpu_us;
} Total;

static void add_process(pid_t pid, uint64_t mark, void *context)
{
    Total *total = context;
    Sample sample;
    if ((total->service->is_alone || mark_was_given(mark)) && process_sample(pid, &sample))
        total->cpu_us += sample.cpu_us;
}

static uint64_t commands_cpu_us(const Service *service)
{
    struct rusage reaped = {0};
    best_effort(getrusage(RUSAGE_CHILDREN, &reaped));
    Total total = {service, cpu_time_of(&reaped)};
    tree_each(add_process, &total);
    return total.cpu_us;
}

static void look_at_processes(Idle *idle, const Service *service)
{
    uint64_t now = now_us();
    uint64_t cpu_us = commands_cpu_us(service);
    /* The sum falls when a process ends whose parent ignores SIGCHLD. That is activity too. */
    uint64_t change = MAX(cpu_us, idle->cpu_us) - MIN(cpu_us, idle->cpu_us);
    if (change >= (now - idle->looked_us) / BUSY_SHARE)
        idle->since_us = now;
    idle->cpu_us = cpu_us;
    idle->looked_us = now;
}

bool idle_advance(Idle *idle, bool has_client, const Service *service, uint64_t *next_us)
{
    uint64_t period_us = service->setup->traits.stop_after_us;
    if (has_client)
        idle->since_us = 0;
    else if (idle->since_us == 0)
        idle->since_us = idle->looked_us = now_us();
    if (has_client || period_us == 0)
        return true;

    if (has_children()) {
        uint64_t interval_us = MAX(period_us / LOOKS_PER_PERIOD, MIN_LOOK_INTERVAL_US);
        if (now_us() >= MIN(idle->looked_us + interval_us, idle->since_us + period_us))
            look_at_processes(idle, service);
        *next_us = earliest(*next_us, idle->looked_us + interval_us);
    }
    *next_us = earliest(*next_us, idle->since_us + period_us);
    return now_us() < idle->since_us + period_us;
}
