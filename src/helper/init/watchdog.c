#include "helper/init/watchdog.h"

#include <sys/statvfs.h>

#include "base/clock.h"
#include "helper/init/cgroup.h"
#include "os/tree.h"

enum {
    MIN_INTERVAL_US = 5 * 1000,
    COUNT_INTERVAL_US = 20 * 1000,
    USUAL_INTERVAL_US = 100 * 1000,
    IDLE_INTERVAL_US = 2 * 1000 * 1000,
    /* About as fast as a few cores can fault pages in: 4 GB a second. */
    BYTES_PER_US = 4096,
    /* Looking takes at most one part in this many of the time. */
    DUTY = 4,
};

typedef struct {
    pid_t pid;
    uint64_t mark;
    bool is_sampled;
    Sample sample; /* all 0 if the process has gone */
} Listed;

/* One walk through /proc serves all the commands that are looked at in one turn of the init. */
static VEC(Listed) listing;

typedef struct {
    Pids pids;
    Sample sum;
    uint64_t all_threads; /* the process limit is on the sandbox, whoever started them */
} Totals;

static void list_one(pid_t pid, uint64_t mark, void *context UNUSED)
{
    vec_push(&listing, (Listed){pid, mark});
}

void watchdog_end_turn(void)
{
    vec_free(&listing);
}

static const Sample *sample_of(Listed *process)
{
    if (!process->is_sampled && !process_sample(process->pid, &process->sample))
        process->sample = (Sample){0};
    process->is_sampled = true;
    return process->sample.live_thread ? &process->sample : NULL;
}

/* Every command has a limit on processes, and this keeps it from costing a walk through /proc. */
static bool may_be_at_process_limit(const Call *call, uint64_t ended)
{
    return threads_on_machine() >= call->limits.processes - MIN(ended, call->limits.processes);
}

static Totals add_up(const Call *call, uint64_t ended, const Service *service)
{
    if (listing.count == 0)
        tree_each(list_one, NULL);
    bool counts_others = call->limits.processes && service->kernel_counts_processes &&
                         may_be_at_process_limit(call, ended);
    Totals totals = {0};
    vec_each (process, &listing) {
        bool is_ours = call_owns(call, process->mark, service);
        const Sample *sample = is_ours || counts_others ? sample_of(process) : NULL;
        totals.all_threads += sample ? sample->threads : 0;
        if (!sample || !is_ours)
            continue;
        totals.sum.cpu_us += sample->cpu_us;
        totals.sum.resident += sample->resident;
        vec_push(&totals.pids, sample->live_thread);
    }
    return totals;
}

/* Memory that belongs to no process. A command is charged for its growth while it runs. */
static uint64_t shared_memory(const Service *service)
{
    if (!service->is_alone)
        return 0;
    uint64_t total = memory_in_segments();
    vec_each (mount, &service->setup->mounts) {
        struct statvfs info;
        bool is_overlay = mount->kind == MOUNT_OVERLAY || mount->kind == MOUNT_IMAGE ||
                          mount->flags & MOUNT_CACHE;
        bool is_in_memory = mount->kind == MOUNT_TMPFS || (is_overlay && !mount->layers);
        if (is_in_memory && statvfs(mount->target, &info) == 0 && !(info.f_flag & ST_RDONLY))
            total += (uint64_t)(info.f_blocks - info.f_bfree) * info.f_frsize;
    }
    return total;
}

static bool counts_processes(const Call *call, const Service *service)
{
    return call->limits.processes && !service->kernel_counts_processes;
}

bool watchdog_enforces(const Call *call, const Service *service)
{
    return call->limits.memory || call->limits.cpu_time_us || counts_processes(call, service);
}

/* A command that has not run since the last look cannot have grown, so the looks may thin out. */
static void schedule(Call *call, uint64_t memory, uint64_t least_us, const Service *service)
{
    bool is_low = counts_processes(call, service) && call->limits.processes < DEFAULT_PROCESSES;
    uint64_t interval = is_low ? COUNT_INTERVAL_US : USUAL_INTERVAL_US;
    interval = MAX(interval, MIN(call->asleep_us / 4, IDLE_INTERVAL_US));
    uint64_t headroom = call->limits.memory - MIN(memory, call->limits.memory);
    if (call->limits.memory && call->asleep_us < IDLE_INTERVAL_US)
        interval = MIN(interval, headroom / BYTES_PER_US);
    else if (call->limits.memory)
        interval = MIN(interval, MAX(headroom / BYTES_PER_US, USUAL_INTERVAL_US));
    if (call->limits.cpu_time_us)
        interval = MIN(interval, call->limits.cpu_time_us / 8);
    call->looked_us = now_us();
    call->sample_us = call->looked_us + MAX(MAX(interval, MIN_INTERVAL_US), least_us);
    /* Slow looks are moved forward to a common beat, so that they share the walk through /proc. */
    uint64_t beat_us = call->sample_us - call->sample_us % USUAL_INTERVAL_US;
    if (interval >= USUAL_INTERVAL_US &&
        beat_us >= call->looked_us + MAX(MIN_INTERVAL_US, least_us))
        call->sample_us = beat_us;
}

void watchdog_begin(Call *call, const Service *service)
{
    if (call->limits.memory)
        call->shared_at_start = call->shared_last = shared_memory(service);
    if (call->limits.memory || call->limits.cpu_time_us || call->limits.processes)
        schedule(call, 0, 0, service);
}

/* Reading smaps is slow, so that is done only if the sum of RSS is over the limit. */
static uint64_t measure_memory(Call *call, const Totals *totals, const Service *service)
{
    uint64_t shared = call->is_reported ? 0 : shared_memory(service);
    /* Shared memory that grew while this command was idle is not charged to it. */
    if (call->asleep_us && call->is_background && shared > call->shared_last)
        call->shared_at_start += shared - call->shared_last;
    call->shared_last = shared;
    shared -= MIN(shared, call->shared_at_start);
    uint64_t upper_bound = shared + totals->sum.resident + memory_in_unnamed_files(&totals->pids);
    if (upper_bound <= call->limits.memory)
        return upper_bound;
    uint64_t exact = shared + memory_of_processes(&totals->pids);
    call->outcome.peak_memory = MAX(call->outcome.peak_memory, exact);
    return exact;
}

static void note_threads(Call *call, uint64_t threads)
{
    call->was_at_process_limit |=
        call->limits.processes && threads >= call->limits.processes + call->has_leader;
}

Cause watchdog_check(Call *call, const Service *service)
{
    /* After the command has ended, only a walk of /proc tells whether it left any process. */
    if (!call->limits.memory && !call->limits.cpu_time_us && call->state != CALL_DONE &&
        !may_be_at_process_limit(call, 0)) {
        schedule(call, 0, 0, service);
        return CAUSE_NONE;
    }
    uint64_t began = now_us();
    Totals totals = add_up(call, 0, service);
    note_threads(call, totals.all_threads);
    uint64_t cpu_us = cgroup_cpu_us(call) ?: call->outcome.cpu_us + totals.sum.cpu_us;
    bool has_run = cpu_us != call->seen.cpu_us || totals.sum.resident != call->seen.resident;
    call->asleep_us = has_run ? 0 : call->asleep_us + (began - call->looked_us);
    call->seen.cpu_us = cpu_us;
    call->seen.resident = totals.sum.resident;
    uint64_t memory = call->limits.memory ? measure_memory(call, &totals, service) : 0;

    if (totals.pids.count == 0 && call->state == CALL_DONE)
        call->sample_us = 0;
    else
        schedule(call, memory, MIN((now_us() - began) * DUTY, USUAL_INTERVAL_US), service);
    vec_free(&totals.pids);

    if (memory > call->limits.memory)
        return CAUSE_MEMORY;
    if (counts_processes(call, service) &&
        totals.all_threads > call->limits.processes + call->has_leader)
        return CAUSE_PROCESSES;
    return call->limits.cpu_time_us && cpu_us >= call->limits.cpu_time_us ? CAUSE_CPU_TIME
                                                                          : CAUSE_NONE;
}

void watchdog_count(Call *call, uint64_t ended, const Service *service)
{
    if (!may_be_at_process_limit(call, ended))
        return;
    Totals totals = add_up(call, ended, service);
    watchdog_end_turn(); /* the next command to be reaped is still in this listing */
    vec_free(&totals.pids);
    note_threads(call, totals.all_threads + ended);
}
