/* A job's fair time, against a simulated scheduler that knows what the job would take alone. */
#include "helper/init/fair_clock.h"

#include "unit.h"

enum {
    MS = 1000,
    CORES = 4,
};

typedef struct {
    uint64_t threads;
    uint64_t work_ms; /* of each thread in each round */
    uint64_t sleep_ms;
    uint64_t turn_ms; /* the job has the cores for 4 ms in this many */
    bool forks;       /* each round has new processes, whose counts end with them */
} Load;

/* Returns how long the job would have run on an idle machine by the time that its limit strikes. */
static uint64_t alone_ms_at_limit(Load load, uint64_t limit_ms)
{
    FairClock clock = {0};
    ThreadTimes threads = {.ids = 1};
    uint64_t abreast = MIN(load.threads, CORES);
    uint64_t round_ms = load.work_ms + load.sleep_ms;
    uint64_t alone_ms = 0;
    uint64_t cpu_us = 0;
    uint64_t waiting_us = 0;
    for (uint64_t now_ms = 1;; now_ms++) {
        threads.runnable = alone_ms % round_ms < load.work_ms ? load.threads : 0;
        if (threads.runnable && now_ms % load.turn_ms >= 4) {
            waiting_us += load.threads * MS;
        } else if (threads.runnable) {
            cpu_us += abreast * MS;
            threads.ran_us += abreast * MS;
            threads.waited_us += waiting_us + (load.threads - abreast) * MS;
            waiting_us = 0;
        }
        if (!waiting_us && ++alone_ms % round_ms == 0 && load.forks)
            threads = (ThreadTimes){.runnable = threads.runnable, .ids = threads.ids + 1};
        FairLook look = {now_ms * MS, cpu_us - cpu_us % (10UL * MS), threads};
        if (now_ms % 97 == 0 && fair_clock_advance(&clock, &look, CORES) >= limit_ms * MS)
            return alone_ms;
    }
}

static void the_limit_strikes_when_it_would_alone(void **state UNUSED)
{
    const Load loads[] = {{1, 1, 0},
                          {1, 0, 1},
                          {1, 5, 20},
                          {1, 700, 900},
                          {40, 1, 0},
                          {3, 1, 0},
                          {1, 3, 0, .forks = 1},
                          {40, 2000, 9000}};
    const uint64_t turns_ms[] = {4, 8, 50, 400};
    for (size_t i = 0; i < COUNT(loads) * COUNT(turns_ms); i++) {
        Load load = loads[i / COUNT(turns_ms)];
        load.turn_ms = turns_ms[i % COUNT(turns_ms)];
        assert_in_range(alone_ms_at_limit(load, 10000), 9900, 10700);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_limit_strikes_when_it_would_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
