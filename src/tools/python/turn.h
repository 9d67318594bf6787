/* A lock whose holder may take long, so that waiting can be given up: a pipe with one byte. */
#pragma once

#include "base/error.h"
#include "os/wakeup.h"

typedef Wakeup Turn;

static inline void turn_give(const Turn *turn)
{
    wakeup_send(turn);
}

/* Close it with wakeup_close, also if this fails. -1 with errno set. */
static inline int turn_open(Turn *turn)
{
    if (wakeup_open(turn) < 0)
        return -1;
    turn_give(turn);
    return 0;
}

/* The error is "cancelled", or "busy" once the deadline has passed. */
static inline int turn_take(const Turn *turn, int cancel_fd, uint64_t deadline_us, Error *err)
{
    for (char byte; read(turn->fd, &byte, 1) != 1;) {
        unsigned ready = wait_readable(turn->fd, cancel_fd, ms_until(deadline_us));
        if (ready & WAIT_CANCELLED)
            return fail(err, "cancelled", "the call was cancelled before its code ran");
        if (!ready) {
            fail(err, "busy", "another call kept the interpreter busy until the time-out");
            return with_fix(err, "wait for that call to end; this one's code has not run");
        }
    }
    return 0;
}
