#include "helper/init/fair_clock.h"

#include "base/util.h"

enum {
    TICK_US = 10 * 1000
};

static int64_t growth(uint64_t before, uint64_t now)
{
    return (int64_t)(now - MIN(before, now));
}

/*
 * The kernel counts each thread's waits, which is exact while one thread runs at a time and none
 * ends. Otherwise the count is lost, or includes waits for the job's own threads. Then a job that
 * wants a core at this look is taken to have wanted one since the last.
 */
static void add_waits(FairClock *clock, const ThreadTimes *now, int64_t off_core_us)
{
    const ThreadTimes *last = &clock->last.threads;
    int64_t counted_us = growth(last->waited_us, now->waited_us);
    if (now->ids != last->ids || MAX(now->runnable, last->runnable) > 1) {
        clock->waited_us += clock->uncounted_us;
        clock->waited_us += now->runnable ? off_core_us : MIN(counted_us, off_core_us);
        clock->uncounted_us = 0;
        return;
    }
    clock->waited_us += counted_us;
    if (now->ran_us != last->ran_us)
        clock->uncounted_us = 0;
    if (now->runnable)
        clock->uncounted_us += MAX(off_core_us, 0);
}

uint64_t fair_clock_advance(FairClock *clock, const FairLook *look, uint64_t cores)
{
    const FairLook *last = &clock->last;
    int64_t passed_us = growth(last->elapsed_us, look->elapsed_us);
    uint64_t abreast = MAX(MIN(MAX(look->threads.runnable, last->threads.runnable), cores), 1);
    int64_t busy_us =
        MIN(growth(last->cpu_us, look->cpu_us) / (int64_t)abreast, passed_us + TICK_US);
    clock->busy_us += busy_us;
    add_waits(clock, &look->threads, passed_us - busy_us);
    clock->last = *look;
    int64_t used_us = (int64_t)look->elapsed_us - clock->waited_us - clock->uncounted_us;
    return MIN((uint64_t)MAX(used_us, clock->busy_us), look->elapsed_us);
}
