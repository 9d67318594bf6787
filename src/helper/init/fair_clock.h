/*
 * A job's time, less what it has spent waiting for a core: about what it would have taken on an
 * idle machine. This is arithmetic on what fair_share.c sees at each look.
 */
#pragma once

#include "os/schedule.h"

typedef struct {
    uint64_t elapsed_us; /* since the start, on the clock */
    uint64_t cpu_us;     /* also of processes that have ended; in ticks of 10 ms */
    ThreadTimes threads; /* of those that live */
} FairLook;

/* Start it as {0}. */
typedef struct {
    FairLook last;
    int64_t busy_us;      /* the least that its work could have taken */
    int64_t waited_us;    /* for a core */
    int64_t uncounted_us; /* at most so much of a wait that is still going on */
} FairClock;

/* Returns the time that the job has surely used. It is never more than `elapsed_us`. */
uint64_t fair_clock_advance(FairClock *clock, const FairLook *look, uint64_t cores);
