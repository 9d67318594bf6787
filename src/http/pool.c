#include "http/pool.h"

#include <signal.h>

#include "os/holding.h"
#include "os/resident.h"

enum {
    MAX_BACKLOG = 256 * KIB,
    STACK_SIZE = 2 * MIB, /* some systems give a thread too little for compiling a policy */
};

static const struct {
    const char *name;
    size_t workers; /* 0 for --workers */
} lane_kinds[LANE_COUNT] = {
    [LANE_JOBS] = {"jobs"},
    [LANE_CALLS] = {"calls", 128},
    [LANE_CHORES] = {"chores", 16},
    [LANE_MCP] = {"mcp", 128},
};

typedef TAILQ_HEAD(, HttpCall) Calls;

typedef struct {
    LaneLoad load; /* `waiting` includes those that a free worker is about to take */
    size_t started;
    Calls queue;
    pthread_cond_t has_work;
} Dispatcher;

typedef struct {
    Pool *pool;
    Dispatcher *dispatcher;
    pthread_t thread;
    Bell bell; /* rung to cancel its call */
    HttpCall *call;
} Worker;

struct Pool {
    pthread_mutex_t lock;
    Dispatcher dispatchers[LANE_COUNT];
    VEC(Worker *) workers;
    Calls news;
    Bell news_bell;
    bool cancels_endless;
    bool cancels_all;
    bool is_closing;
};

const char *lane_name(Lane lane)
{
    return lane_kinds[lane].name;
}

/* These need the lock. */

static void post(Pool *pool, HttpCall *call)
{
    if (call->has_news)
        return;
    if (TAILQ_EMPTY(&pool->news))
        bell_ring(&pool->news_bell);
    TAILQ_INSERT_TAIL(&pool->news, call, news_link);
    call->has_news = true;
}

static void dequeue(Dispatcher *dispatcher, HttpCall *call)
{
    TAILQ_REMOVE(&dispatcher->queue, call, queue_link);
    call->is_queued = false;
    dispatcher->load.waiting--;
}

static void cancel(Pool *pool, HttpCall *call)
{
    if (call->is_cancelled || call->is_done)
        return;
    call->is_cancelled = true;
    if (call->is_queued) {
        Error err;
        fail_cancelled(&err);
        dequeue(&pool->dispatchers[call->route->lane], call);
        call_refuse(call, &err);
        call->is_done = true;
        post(pool, call);
    } else {
        bell_ring(call->bell);
        pthread_cond_signal(&call->caught_up);
    }
}

/* Workers */

/* NULL when the pool closes. */
static HttpCall *take_call(Worker *worker)
{
    Pool *pool = worker->pool;
    Dispatcher *dispatcher = worker->dispatcher;
    HOLDING(&pool->lock);
    while (TAILQ_EMPTY(&dispatcher->queue) && !pool->is_closing)
        pthread_cond_wait(&dispatcher->has_work, &pool->lock);
    HttpCall *call = worker->call = TAILQ_FIRST(&dispatcher->queue);
    if (call) {
        dequeue(dispatcher, call);
        dispatcher->load.running++;
        call->bell = &worker->bell;
    }
    return call;
}

static void give_back(Worker *worker)
{
    HOLDING(&worker->pool->lock);
    HttpCall *call = TAKE(worker->call);
    if (call->is_cancelled)
        bell_clear(&worker->bell);
    call->is_done = true;
    worker->dispatcher->load.running--;
    post(worker->pool, call);
}

static size_t reply_size(const Worker *worker)
{
    HOLDING(&worker->pool->lock);
    return worker->call->out.size + worker->call->backlog;
}

static void *work(void *worker)
{
    for (HttpCall *call; (call = take_call(worker));) {
        call_run(call);
        size_t moved = call->body_size + reply_size(worker);
        give_back(worker);
        heap_trim_after(moved);
    }
    return NULL;
}

/* Signals are the event loop's. */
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

static int add_worker(Pool *pool, Dispatcher *dispatcher, Error *err)
{
    Worker *worker = malloc(sizeof *worker);
    if (!worker || !vec_push(&pool->workers, worker)) {
        free(worker);
        return fail_memory(err);
    }
    *worker = (Worker){.pool = pool, .dispatcher = dispatcher};
    if (bell_open(&worker->bell) == 0 && start_thread(worker) == 0) {
        dispatcher->started++;
        return 0;
    }
    fail_errno_as(err, "busy", "start a worker");
    bell_close(&worker->bell);
    free(worker);
    pool->workers.count--;
    return -1;
}

/* For handlers */

int call_cancel_fd(const HttpCall *call)
{
    return call->bell->fd;
}

void call_never_ends(HttpCall *call)
{
    Pool *pool = call->site->pool;
    HOLDING(&pool->lock);
    call->never_ends = true;
    if (pool->cancels_endless)
        cancel(pool, call);
}

void call_begin_stream(HttpCall *call, const char *type)
{
    HOLDING(&call->site->pool->lock);
    call->status = 200;
    call->type = type;
    call->is_stream = true;
    post(call->site->pool, call);
}

int call_stream(HttpCall *call, const void *data, size_t size, Error *err)
{
    Pool *pool = call->site->pool;
    HOLDING(&pool->lock);
    while (call->backlog > MAX_BACKLOG && !call->is_cancelled)
        pthread_cond_wait(&call->caught_up, &pool->lock);
    if (call->backlog > MAX_BACKLOG)
        return fail_cancelled(err);
    buf_add(&call->out, data, size);
    call->backlog += size;
    post(pool, call);
    return call->out.failed ? fail_memory(err) : 0;
}

/* For the event loop */

int pool_submit(Pool *pool, HttpCall *call, Error *err)
{
    HOLDING(&pool->lock);
    Dispatcher *dispatcher = &pool->dispatchers[call->route->lane];
    size_t calls = dispatcher->load.running + dispatcher->load.waiting;
    if (pool->cancels_all)
        return fail_cancelled(err);
    if (calls >= dispatcher->load.workers + dispatcher->load.room) {
        fail(err, "busy", "the queue is full: %zu requests run, and %zu wait",
             dispatcher->load.workers, dispatcher->load.room);
        return with_fix(err, "try again later, or start the server with a longer --queue");
    }
    bool wants_worker =
        calls >= dispatcher->started && dispatcher->started < dispatcher->load.workers;
    if (wants_worker && add_worker(pool, dispatcher, err) < 0 && dispatcher->started == 0)
        return -1;
    TAILQ_INSERT_TAIL(&dispatcher->queue, call, queue_link);
    call->is_queued = true;
    dispatcher->load.waiting++;
    pthread_cond_signal(&dispatcher->has_work);
    return 0;
}

void pool_cancel(Pool *pool, HttpCall *call)
{
    HOLDING(&pool->lock);
    cancel(pool, call);
}

void pool_cancel_all(Pool *pool, bool only_endless)
{
    HOLDING(&pool->lock);
    pool->cancels_endless = true;
    pool->cancels_all |= !only_endless;
    vec_each (worker, &pool->workers)
        if ((*worker)->call && (pool->cancels_all || (*worker)->call->never_ends))
            cancel(pool, (*worker)->call);
    for (Dispatcher *dispatcher = pool->dispatchers;
         pool->cancels_all && dispatcher < pool->dispatchers + LANE_COUNT; dispatcher++)
        while (!TAILQ_EMPTY(&dispatcher->queue))
            cancel(pool, TAILQ_FIRST(&dispatcher->queue));
}

void pool_caught_up(Pool *pool, HttpCall *call)
{
    HOLDING(&pool->lock);
    call->backlog = call->out.size;
    pthread_cond_signal(&call->caught_up);
}

int pool_news_fd(const Pool *pool)
{
    return pool->news_bell.fd;
}

bool pool_take_news(Pool *pool, News *out)
{
    HOLDING(&pool->lock);
    HttpCall *call = TAILQ_FIRST(&pool->news);
    if (!call) {
        bell_clear(&pool->news_bell);
        return false;
    }
    TAILQ_REMOVE(&pool->news, call, news_link);
    call->has_news = false;
    *out = (News){call, call->out, call->is_stream, call->is_done};
    call->out = (Buf){0};
    return true;
}

LaneLoad pool_load(Pool *pool, Lane lane)
{
    HOLDING(&pool->lock);
    return pool->dispatchers[lane].load;
}

bool pool_is_idle(Pool *pool)
{
    HOLDING(&pool->lock);
    for (const Dispatcher *dispatcher = pool->dispatchers;
         dispatcher < pool->dispatchers + LANE_COUNT; dispatcher++)
        if (dispatcher->load.running || dispatcher->load.waiting)
            return false;
    return TAILQ_EMPTY(&pool->news);
}

Pool *pool_new(const Settings *settings, Error *err)
{
    AUTO_FREE Pool *pool = malloc(sizeof *pool);
    if (!pool) {
        fail_memory(err);
        return NULL;
    }
    *pool = (Pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&pool->news);
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        LaneLoad load = {lane_kinds[lane].workers ?: settings->workers, settings->queue};
        pool->dispatchers[lane] = (Dispatcher){.load = load, .has_work = PTHREAD_COND_INITIALIZER};
        TAILQ_INIT(&pool->dispatchers[lane].queue);
    }
    if (bell_open(&pool->news_bell) == 0)
        return TAKE(pool);
    fail_errno(err, "make a pipe");
    return NULL;
}

static void dismiss(Pool *pool)
{
    HOLDING(&pool->lock);
    pool->is_closing = true;
    for (Dispatcher *dispatcher = pool->dispatchers; dispatcher < pool->dispatchers + LANE_COUNT;
         dispatcher++)
        pthread_cond_broadcast(&dispatcher->has_work);
}

void pool_free(Pool *pool)
{
    if (!pool)
        return;
    dismiss(pool);
    vec_each (worker, &pool->workers) {
        pthread_join((*worker)->thread, NULL);
        bell_close(&(*worker)->bell);
        free(*worker);
    }
    vec_free(&pool->workers);
    bell_close(&pool->news_bell);
    free(pool);
}
