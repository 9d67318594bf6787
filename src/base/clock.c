#include "base/clock.h"

#include <limits.h>
#include <time.h>

#include "base/util.h"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t now_us(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t thread_time_us(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t deadline_in_ms(int timeout_ms)
{
    return timeout_ms < 0 ? 0 : now_us() + (uint64_t)timeout_ms * 1000;
}

int ms_until(uint64_t deadline_us)
{
    if (deadline_us == 0)
        return -1;
    uint64_t now = now_us();
    return deadline_us <= now ? 0 : (int)MIN((deadline_us - now + 999) / 1000, INT_MAX);
}

uint64_t earliest(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}
