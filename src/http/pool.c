#include "http/pool.h"

#include <signal.h>

#include "http/clients.h"
#include "os/resident.h"

enum {
    STACK_SIZE = 2 * MIB, /* some systems give a thread too little for compiling a policy */
};

static const struct {
    const char *name;
    size_t workers; /* 0 for --workers */
} lane_kinds[LANE_COUNT] = {
    [LANE_JOBS] = {"jobs"},        [LANE_RUNS] = {"runs"},    [LANE_CALLS] = {"calls", 128},
    [LANE_SHORT] = {"chores", 16}, [LANE_MCP] = {"mcp", 128}, [LANE_STREAMS] = {"streams", 512},
};

typedef struct {
    LaneLoad load; /* `waiting` includes those that a free worker is about to take */
    size_t started;
    TAILQ_HEAD(, HttpCall) calls;
    pthread_cond_t has_work;
} Queue;

typedef struct {
    Pool *pool;
    Queue *queue;
    pthread_t thread;
    Wakeup cancel;
    HttpCall *call;
} Worker;

struct Pool {
    Site *site;
    Queue queues[LANE_COUNT];
    VEC(Worker *) workers;
    bool cancels_endless;
    bool cancels_all;
    bool is_closing;
};

const char *lane_name(Lane lane)
{
    return lane_kinds[lane].name;
}

static void dequeue(Queue *queue, HttpCall *call)
{
    TAILQ_REMOVE(&queue->calls, call, queue_link);
    queue->load.waiting--;
}

/* Cancelling */

static void cancel(Pool *pool, HttpCall *call)
{
    if (call->stage == CALL_QUEUED) {
        Error err;
        fail_cancelled(&err);
        dequeue(&pool->queues[call->route->lane], call);
        call_refuse(call, &err);
        call->stage = CALL_DONE;
        client_resume(call->client);
    } else if (call->stage == CALL_RUNNING && !call->is_cancelled) {
        call->is_cancelled = true;
        wakeup_send(call->cancel);
    }
    pthread_cond_signal(&call->moved);
}

void pool_abandon(Pool *pool, HttpCall *call)
{
    call->is_abandoned |= call->stage != CALL_DONE;
    cancel(pool, call);
}

void pool_cancel_all(Pool *pool, bool only_endless)
{
    pool->cancels_endless = true;
    pool->cancels_all |= !only_endless;
    vec_each (worker, &pool->workers)
        if ((*worker)->call && (pool->cancels_all || (*worker)->call->never_ends))
            cancel(pool, (*worker)->call);
    for (Lane lane = 0; pool->cancels_all && lane < LANE_COUNT; lane++)
        while (!TAILQ_EMPTY(&pool->queues[lane].calls))
            cancel(pool, TAILQ_FIRST(&pool->queues[lane].calls));
}

int call_cancel_fd(const HttpCall *call)
{
    return call->cancel->fd;
}

void call_never_ends(HttpCall *call)
{
    HOLDING(&call->site->lock);
    call->never_ends = true;
    if (call->site->pool->cancels_endless)
        cancel(call->site->pool, call);
}

/* Workers */

/* NULL when the pool closes. */
static HttpCall *take_call(Worker *worker)
{
    Pool *pool = worker->pool;
    Queue *queue = worker->queue;
    HOLDING(&pool->site->lock);
    while (TAILQ_EMPTY(&queue->calls) && !pool->is_closing)
        pthread_cond_wait(&queue->has_work, &pool->site->lock);
    HttpCall *call = worker->call = TAILQ_FIRST(&queue->calls);
    if (call) {
        dequeue(queue, call);
        queue->load.running++;
        call->stage = CALL_RUNNING;
        call->cancel = &worker->cancel;
        call->holders++;
    }
    return call;
}

/* Returns about how many bytes the call has had in memory. */
static size_t finish_call(Worker *worker)
{
    Site *site = worker->pool->site;
    HOLDING(&site->lock);
    HttpCall *call = TAKE(worker->call);
    if (call->is_cancelled)
        wakeup_clear(&worker->cancel);
    call->stage = CALL_DONE;
    worker->queue->load.running--;
    client_resume(call->client);
    clients_notify(site->clients);
    return call->received + call->out.capacity;
}

static void *work(void *worker)
{
    for (HttpCall *call; (call = take_call(worker));) {
        call_run(call);
        size_t used = finish_call(worker);
        api_call_release(call);
        heap_trim_after(used);
    }
    return NULL;
}

/* Signals are the main thread's. */
static int start_thread(Worker *worker)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t old;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int problem = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pthread_attr_destroy(&attributes);
    errno = problem;
    return problem ? -1 : 0;
}

static int add_worker(Pool *pool, Queue *queue, Error *err)
{
    Worker *worker = malloc(sizeof *worker);
    if (!worker || !vec_push(&pool->workers, worker)) {
        free(worker);
        return fail_memory(err);
    }
    *worker = (Worker){.pool = pool, .queue = queue};
    if (wakeup_open(&worker->cancel) == 0 && start_thread(worker) == 0) {
        queue->started++;
        return 0;
    }
    fail_errno_as(err, "busy", "start a worker");
    wakeup_close(&worker->cancel);
    free(worker);
    pool->workers.count--;
    return -1;
}

int pool_submit(Pool *pool, HttpCall *call, Error *err)
{
    Queue *queue = &pool->queues[call->route->lane];
    size_t calls = queue->load.running + queue->load.waiting;
    if (pool->cancels_all)
        return fail_cancelled(err);
    if (calls >= queue->load.workers + queue->load.room) {
        fail(err, "busy", "the queue is full: %zu requests run, and %zu wait", queue->load.workers,
             queue->load.room);
        return with_fix(err, "try again later, or start the server with a longer --queue");
    }
    bool wants_worker = calls >= queue->started && queue->started < queue->load.workers;
    if (wants_worker && add_worker(pool, queue, err) < 0 && queue->started == 0)
        return -1;
    TAILQ_INSERT_TAIL(&queue->calls, call, queue_link);
    call->stage = CALL_QUEUED;
    queue->load.waiting++;
    pthread_cond_signal(&queue->has_work);
    return 0;
}

/* The whole */

LaneLoad pool_load(const Pool *pool, Lane lane)
{
    return pool->queues[lane].load;
}

bool pool_is_idle(const Pool *pool)
{
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        if (pool->queues[lane].load.running || pool->queues[lane].load.waiting)
            return false;
    return true;
}

Pool *pool_new(Site *site)
{
    Pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->site = site;
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        uint64_t given = lane == LANE_JOBS ? site->settings.jobs : site->settings.workers;
        LaneLoad load = {lane_kinds[lane].workers ?: given, site->settings.queue};
        pool->queues[lane] = (Queue){.load = load, .has_work = PTHREAD_COND_INITIALIZER};
        TAILQ_INIT(&pool->queues[lane].calls);
    }
    return pool;
}

void pool_free(Pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->site->lock);
    pool->is_closing = true;
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_broadcast(&pool->queues[lane].has_work);
    pthread_mutex_unlock(&pool->site->lock);
    vec_each (worker, &pool->workers) {
        pthread_join((*worker)->thread, NULL);
        wakeup_close(&(*worker)->cancel);
        free(*worker);
    }
    vec_free(&pool->workers);
    free(pool);
}
