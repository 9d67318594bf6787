/*
 * When a job may start: first come, first served, once a core and some memory are free.
 *
 * A job holds its share of a core only until it falls asleep, and for half a second at most. So
 * jobs that hang or spin keep nobody out for long, and the scheduler shares the cores among them.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/error.h"
#include "os/machine.h"
#include "os/wakeup.h"

typedef struct Admission Admission;

/* One job's. Start it as {0}. */
typedef struct Slot {
    Admission *admission; /* NULL unless it is admitted */
    uint64_t until_us;    /* when it loses its core; 0 if it has none */
    Wakeup turn;          /* while it waits */
    TAILQ_ENTRY(Slot) link;
} Slot;

struct Admission {
    pthread_mutex_t lock;
    uint64_t cores;
    uint64_t most; /* jobs at once, awake or not */
    uint64_t running;
    uint64_t on_cores;
    TAILQ_HEAD(, Slot) holders; /* of cores, the oldest first */
    TAILQ_HEAD(, Slot) waiting;

    uint64_t measured_us; /* when these were */
    Memory memory;
    uint64_t descriptors;
};

void admission_init(Admission *admission, uint64_t most);
/* `memory` is the job's limit. Fails with "cancelled", or for lack of descriptors. */
int admission_enter(Admission *admission, Slot *slot, uint64_t memory, int cancel_fd, Error *err);
/* Whether a core has no job to run. */
bool admission_has_idle_core(Admission *admission);

/* The job has fallen asleep. */
void slot_yield_core(Slot *slot);
/* Does nothing unless it was admitted. */
void slot_leave(Slot *slot);
