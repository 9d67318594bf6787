/*
 * Reads and drops what an interpreter prints between two cells. Otherwise a thread or a server that
 * a cell has started would block on the full pipe.
 */
#pragma once

#include <pthread.h>

#include "os/wakeup.h"
#include "sandbox/process.h"

typedef struct {
    pthread_t thread; /* started by the first drain_begin */
    bool has_thread;
    Wakeup begun;
    Wakeup ending;

    pthread_mutex_t lock; /* the thread holds it while it reads */
    Process *process;
    bool is_closed;
} Drain;

/* Call drain_close, also if this fails. -1 with errno set. */
int drain_open(Drain *drain);
void drain_close(Drain *drain);

/* Until drain_end, others may only signal or cancel `process`, which may be NULL. */
void drain_begin(Drain *drain, Process *process);
void drain_end(Drain *drain);
