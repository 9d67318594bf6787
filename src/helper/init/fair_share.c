#include "helper/init/fair_share.h"

#include "base/clock.h"
#include "helper/init/cgroup.h"
#include "os/machine.h"
#include "os/tree.h"

enum {
    /* Most jobs end before the first look. The looks then thin out. */
    FIRST_INTERVAL_US = 10 * 1000,
    LONGEST_INTERVAL_US = 100 * 1000,
    /* A command that runs for less than one part in this many is asleep. */
    ASLEEP_SHARE = 10,
    MAX_NICE = 19,
};

typedef struct {
    const Call *call;
    const Service *service;
    Pids pids;
    FairLook look;
} Survey;

void fair_share_begin(Call *call)
{
    call->fair.start_us = now_us();
    call->fair.look_us = call->limits.fair_timeout_us ? now_us() + FIRST_INTERVAL_US : 0;
}

static void add_process(pid_t pid, uint64_t mark, void *context)
{
    Survey *survey = context;
    Sample sample;
    if (!call_owns(survey->call, mark, survey->service) || !process_sample(pid, &sample))
        return;
    survey->look.cpu_us += sample.cpu_us;
    thread_times_add(&survey->look.threads, pid);
    vec_push(&survey->pids, pid);
}

/* Each step of nice takes a fifth off a thread's weight. */
static int nice_for(uint64_t threads)
{
    int nice = 0;
    for (uint64_t weight = 100 * threads; weight > 110 && nice < MAX_NICE; nice++)
        weight = weight * 4 / 5;
    return nice;
}

/* The init cannot take it back, so a crowd must be seen twice. New threads inherit the value. */
static void share_processor(const Survey *survey, const FairLook *last)
{
    int nice = nice_for(MIN(survey->look.threads.runnable, last->threads.runnable));
    if (nice > 0)
        vec_each (pid, &survey->pids)
            threads_renice(*pid, nice);
}

static bool is_asleep(const FairLook *look, const FairLook *last)
{
    return look->threads.ids && look->threads.ids == last->threads.ids && !look->threads.runnable &&
           look->threads.ran_us - last->threads.ran_us <
               (look->elapsed_us - last->elapsed_us) / ASLEEP_SHARE;
}

bool fair_share_look(Call *call, const Service *service)
{
    Survey survey = {call, service, .look.elapsed_us = now_us() - call->fair.start_us};
    tree_each(add_process, &survey);
    FairLook *look = &survey.look;
    look->cpu_us = cgroup_cpu_us(call) ?: call->outcome.cpu_us + look->cpu_us;
    FairClock *clock = &call->fair.clock;
    share_processor(&survey, &clock->last);
    vec_free(&survey.pids);
    if (!call->fair.has_slept && is_asleep(look, &clock->last)) {
        call->fair.has_slept = true;
        call_tell(call, MESSAGE_ASLEEP);
    }

    uint64_t limit_us = call->limits.fair_timeout_us;
    uint64_t used_us = fair_clock_advance(clock, look, usable_cores());
    uint64_t interval_us = MIN(limit_us - MIN(used_us, limit_us), look->elapsed_us);
    call->fair.look_us = now_us() + MAX(MIN(interval_us, LONGEST_INTERVAL_US), FIRST_INTERVAL_US);
    return used_us >= limit_us;
}
