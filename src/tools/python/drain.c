#include "tools/python/drain.h"

#include "os/holding.h"
#include "os/thread.h"

/* So that cells in quick succession seldom wait for the thread to let go. */
enum {
    DELAY_MS = 50
};

int drain_open(Drain *drain)
{
    *drain = (Drain){.lock = PTHREAD_MUTEX_INITIALIZER};
    return wakeup_open(&drain->begun) | wakeup_open(&drain->ending);
}

static void *run_drain(void *argument)
{
    Drain *drain = argument;
    for (;;) {
        wait_readable(drain->begun.fd, -1, -1);
        wait_readable(drain->ending.fd, -1, DELAY_MS);
        wakeup_clear(&drain->begun);
        HOLDING(&drain->lock);
        if (drain->is_closed)
            return NULL;
        if (drain->process)
            process_await(drain->process, drain->ending.fd);
    }
}

void drain_begin(Drain *drain, Process *process)
{
    if (!process)
        return;
    drain->has_thread = drain->has_thread || thread_start(&drain->thread, run_drain, drain) == 0;
    HOLDING(&drain->lock);
    drain->process = process;
    wakeup_send(&drain->begun);
}

void drain_end(Drain *drain)
{
    if (pthread_mutex_trylock(&drain->lock) != 0) {
        wakeup_send(&drain->ending);
        pthread_mutex_lock(&drain->lock);
        wakeup_clear(&drain->ending);
    }
    drain->process = NULL;
    pthread_mutex_unlock(&drain->lock);
}

void drain_close(Drain *drain)
{
    if (drain->has_thread) {
        wakeup_send(&drain->ending);
        pthread_mutex_lock(&drain->lock);
        drain->is_closed = true;
        pthread_mutex_unlock(&drain->lock);
        wakeup_send(&drain->begun);
        pthread_join(drain->thread, NULL);
    }
    wakeup_close(&drain->begun);
    wakeup_close(&drain->ending);
}
