#include "net/relay/lookups.h"

#include <pthread.h>

#include "base/util.h"
#include "os/socket.h"

enum {
    THREAD_STACK = 512 * 1024
};

struct Lookups {
    STAILQ_HEAD(, Lookup) queue;
    size_t running;
    int done_pipe[2]; /* a thread writes its Lookup here when it has finished */
};

static void *run(void *context)
{
    const Lookup *lookup = context;
    lookup->run(lookup->context);
    best_effort(write(lookup->done_pipe, (void *)&context, sizeof context));
    return NULL;
}

static bool start_thread(Lookup *lookup)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    bool started = pthread_create(&thread, &attributes, run, lookup) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void start_waiting(Lookups *lookups)
{
    for (Lookup *next; lookups->running < MAX_LOOKUPS && (next = STAILQ_FIRST(&lookups->queue));) {
        STAILQ_REMOVE_HEAD(&lookups->queue, link);
        lookups->running++;
        /* At the limit of processes it runs here. Slow is better than never. */
        if (!start_thread(next))
            run(next);
    }
}

static void take_finished(int done_pipe, short what UNUSED, void *context)
{
    Lookups *lookups = context;
    void *finished;
    if (read(done_pipe, (void *)&finished, sizeof finished) != sizeof finished)
        return;
    const Lookup *lookup = finished;
    lookups->running--;
    lookup->done(lookup->context);
    start_waiting(lookups);
}

void lookups_add(Lookups *lookups, Lookup *lookup)
{
    lookup->done_pipe = lookups->done_pipe[1];
    STAILQ_INSERT_TAIL(&lookups->queue, lookup, link);
    start_waiting(lookups);
}

Lookups *lookups_new(struct event_base *events)
{
    AUTO_FREE Lookups *lookups = calloc(1, sizeof *lookups);
    if (!lookups || pipe_make(lookups->done_pipe) < 0)
        return NULL;
    STAILQ_INIT(&lookups->queue);
    struct event *done =
        event_new(events, lookups->done_pipe[0], EV_READ | EV_PERSIST, take_finished, lookups);
    return done && event_add(done, NULL) == 0 ? TAKE(lookups) : NULL;
}
