#include "tools/python/turn.h"

#include <time.h>

#include "base/clock.h"

/* A condition variable cannot wait for a descriptor too, so a cancel is seen this much later. */
static const long CANCEL_DELAY_NS = 50000000;
static const long SECOND_NS = 1000000000;

void turn_init(Turn *turn)
{
    pthread_mutex_init(&turn->lock, NULL);
    pthread_cond_init(&turn->released, NULL);
    turn->taken = false;
}

void turn_destroy(Turn *turn)
{
    pthread_cond_destroy(&turn->released);
    pthread_mutex_destroy(&turn->lock);
}

static int wait_a_little(Turn *turn, const ToolCall *call, uint64_t deadline_us, Error *err)
{
    if (tool_is_cancelled(call))
        return fail(err, "cancelled", "the call was cancelled before its code ran");
    if (ms_until(deadline_us) == 0) {
        fail(err, "busy", "another call kept the interpreter busy until the time-out");
        return with_fix(err, "wait for that call to end; this one's code has not run");
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + CANCEL_DELAY_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + CANCEL_DELAY_NS) % SECOND_NS;
    pthread_cond_timedwait(&turn->released, &turn->lock, &until);
    return 0;
}

int turn_take(Turn *turn, const ToolCall *call, uint64_t deadline_us, Error *err)
{
    int outcome = 0;
    pthread_mutex_lock(&turn->lock);
    while (turn->taken && outcome == 0)
        outcome = wait_a_little(turn, call, deadline_us, err);
    if (outcome == 0)
        turn->taken = true;
    pthread_mutex_unlock(&turn->lock);
    return outcome;
}

void turn_give(Turn *turn)
{
    pthread_mutex_lock(&turn->lock);
    turn->taken = false;
    pthread_cond_signal(&turn->released);
    pthread_mutex_unlock(&turn->lock);
}
