/*
 * A caller asks for a pass before and after its command. In a pass the worker reads the kernel's
 * notices, scans the polled folders, and gives each Span that is ending its share of the recent
 * files. Between passes it keeps up with the notices. If a pass would find nothing, the caller
 * leaves the worker asleep.
 *
 * A system call on a stalled mount cannot be interrupted. A worker that is stuck on a mount beneath
 * the workdir is left behind, and a new one keeps off that file system until the old one returns.
 */
#include "tools/changed/tracker.h"

#include <poll.h>

#include "base/clock.h"
#include "os/holding.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "tools/changed/folders.h"

/* The clock from which the kernel stamps files. */
#ifdef CLOCK_REALTIME_COARSE
#define FILE_CLOCK CLOCK_REALTIME_COARSE
#else
#define FILE_CLOCK CLOCK_REALTIME
#endif

enum {
    PASS_US = 1000000,     /* then it answers with what it has, and scans on in the background */
    SHORT_PASS_US = 20000, /* where a whole one is known to be too short */
    PATIENCE_US = 1500000, /* of a caller */
    STUCK_US = 250000,     /* in one system call */
    LONGEST_TICK_MS = 20,
    NOTICE_PAUSE_MS = 5, /* so that a busy writer does not wake the worker for each write */
};

typedef struct {
    Tracker *tracker;
    Wakeup wakeup;
    Pass pass;
    RecentFiles recent;
    Folders *folders;
    uint64_t busy_since_us; /* when the queue of folders was last empty; 0 while it is */
    bool had_calls;         /* in the last pass */
    bool was_slow[2];       /* emptying it took more than a pass, without and with calls */

    /* Under the Tracker's lock. */
    dev_t root_device;
    bool is_resting; /* it sleeps, and only a notice can give it anything to do or to tell */
    bool is_late;    /* a caller gave up on it, and nobody waits until it has answered */
} Worker;

struct Tracker {
    int workdir;
    int lower;
    pthread_mutex_t lock;
    pthread_cond_t answered;
    size_t users; /* the owner and the workers */

    LIST_HEAD(, Span) spans;
    uint64_t passes; /* that have started */
    bool is_asked;
    Worker *worker; /* NULL until one is needed */
    Worker *stuck[MOST_STALLED];
    dev_t stalled[MOST_STALLED]; /* on which each of those is stuck */
};

/* Unlocks it too. */
static void release_tracker(Tracker *tracker)
{
    bool is_last = --tracker->users == 0;
    pthread_mutex_unlock(&tracker->lock);
    if (!is_last)
        return;
    close_fd(&tracker->workdir);
    close_fd(&tracker->lower);
    pthread_cond_destroy(&tracker->answered);
    pthread_mutex_destroy(&tracker->lock);
    free(tracker);
}

/* Tells the worker what the open Spans need. Returns the earliest pass after which one began. */
static uint64_t brief_worker(Worker *worker)
{
    Tracker *tracker = worker->tracker;
    Pass *pass = &worker->pass;
    uint64_t after = tracker->passes;
    pass->has_calls = false;
    clock_gettime(FILE_CLOCK, &pass->cutoff);
    Span *span;
    LIST_FOREACH (span, &tracker->spans, link) {
        if (!span->has_begun)
            continue;
        pass->has_calls = true;
        after = MIN(after, span->after);
        if (time_is_before(&span->since, &pass->cutoff))
            pass->cutoff = span->since;
    }
    pass->stalled_count = 0;
    for (size_t i = 0; i < MOST_STALLED; i++)
        if (tracker->stuck[i])
            pass->stalled[pass->stalled_count++] = tracker->stalled[i];
    return after;
}

static void begin_span(Span *span, uint64_t after)
{
    span->has_begun = true;
    span->after = after;
    clock_gettime(FILE_CLOCK, &span->since);
}

static void fill_span(Span *span, const Worker *worker)
{
    vec_each (entry, &worker->recent.entries)
        if (recent_is_news(entry, span->after, &span->since))
            vec_push(&span->files,
                     (ChangedFile){arena_copy(&span->arena, entry->path), entry->size});
    if (span->arena.failed)
        span->files.count = 0;
    span->incomplete |=
        worker->pass.missed > span->after || span->arena.failed || span->files.failed;
}

static void answer(Worker *worker)
{
    Tracker *tracker = worker->tracker;
    Span *span;
    LIST_FOREACH (span, &tracker->spans, link) {
        if (!span->awaited || span->awaited > worker->pass.number)
            continue;
        span->awaited = 0;
        span->incomplete |= folders_have_work(worker->folders);
        if (span->has_begun)
            fill_span(span, worker);
        else
            begin_span(span, worker->pass.number);
    }
    worker->is_late = false;
    worker->pass.number++;
    recent_prune(&worker->recent, brief_worker(worker));
    pthread_cond_broadcast(&tracker->answered);
}

static void scan_until(Worker *worker, uint64_t deadline_us)
{
    while (folders_have_work(worker->folders) && !worker->pass.cancelled && now_us() < deadline_us)
        folders_scan_next(worker->folders);
    if (!worker->busy_since_us || folders_have_work(worker->folders))
        return;
    worker->was_slow[worker->had_calls] = now_us() - worker->busy_since_us > PASS_US;
    worker->busy_since_us = 0;
}

/* Otherwise a change just before a call could have the same time as one during it. */
static void await_tick(const struct timespec *start)
{
    struct timespec now;
    for (int i = 0; i < LONGEST_TICK_MS; i++) {
        clock_gettime(FILE_CLOCK, &now);
        if (time_is_before(start, &now))
            return;
        best_effort(poll(NULL, 0, 1));
    }
}

static void make_pass(Worker *worker)
{
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    worker->had_calls = worker->pass.has_calls;
    worker->busy_since_us = worker->busy_since_us ?: now_us();
    uint64_t short_end = now_us() + SHORT_PASS_US;
    uint64_t full_end = worker->was_slow[worker->had_calls] ? 0 : worker->busy_since_us + PASS_US;

    worker->pass.skipped_files = false;
    folders_read_notices(worker->folders);
    folders_poll(worker->folders);
    scan_until(worker, MAX(short_end, full_end));
    recent_settle(&worker->recent);
    if (worker->pass.skipped_files)
        await_tick(&start);
}

static void keep_up(Worker *worker)
{
    folders_read_notices(worker->folders);
    scan_until(worker, now_us() + SHORT_PASS_US);
}

static void await_work(Worker *worker, bool pause)
{
    if (folders_have_work(worker->folders))
        return;
    struct pollfd waiting[] = {
        {.fd = worker->wakeup.fd, .events = POLLIN},
        {.fd = folders_fd(worker->folders), .events = POLLIN},
    };
    if (!pause || poll(waiting, 1, NOTICE_PAUSE_MS) == 0)
        best_effort(poll(waiting, COUNT(waiting), -1));
    if (waiting[0].revents)
        wakeup_clear(&worker->wakeup);
}

/* Called and returns with the lock held, which it never holds while it touches a file. */
static void serve(Worker *worker)
{
    Tracker *tracker = worker->tracker;
    while (!worker->pass.cancelled) {
        bool is_asked = tracker->is_asked;
        tracker->is_asked = false;
        worker->pass.number = tracker->passes + 1;
        tracker->passes += is_asked;
        brief_worker(worker);
        pthread_mutex_unlock(&tracker->lock);
        (is_asked ? make_pass : keep_up)(worker);
        pthread_mutex_lock(&tracker->lock);
        if (is_asked && !worker->pass.cancelled)
            answer(worker);
        if (tracker->is_asked || worker->pass.cancelled)
            continue;
        worker->is_resting = folders_are_all_watched(worker->folders) &&
                             worker->recent.entries.count == 0 &&
                             worker->pass.missed <= tracker->passes;
        pthread_mutex_unlock(&tracker->lock);
        await_work(worker, !is_asked);
        pthread_mutex_lock(&tracker->lock);
        worker->is_resting = false;
    }
}

static void *run_worker(void *argument)
{
    Worker *worker = argument;
    Tracker *tracker = worker->tracker;
    worker->folders = folders_new(&worker->recent, tracker->lower);
    pthread_mutex_lock(&tracker->lock);
    if (worker->folders) {
        worker->root_device = folders_device(worker->folders);
        serve(worker);
    }
    pthread_mutex_unlock(&tracker->lock);
    folders_free(worker->folders);
    recent_free(&worker->recent);

    pthread_mutex_lock(&tracker->lock);
    if (tracker->worker == worker)
        tracker->worker = NULL;
    for (size_t i = 0; i < MOST_STALLED; i++)
        if (tracker->stuck[i] == worker)
            tracker->stuck[i] = NULL;
    wakeup_close(&worker->wakeup);
    free(worker);
    pthread_cond_broadcast(&tracker->answered);
    release_tracker(tracker);
    return NULL;
}

static void start_worker(Tracker *tracker)
{
    AUTO_FREE Worker *worker = calloc(1, sizeof *worker);
    if (!worker || wakeup_open(&worker->wakeup) < 0)
        return;
    worker->tracker = tracker;
    worker->pass.root = tracker->workdir;
    worker->recent.pass = &worker->pass;
    pthread_t thread;
    if (thread_start(&thread, run_worker, worker) < 0) {
        wakeup_close(&worker->wakeup);
        return;
    }
    pthread_detach(thread);
    tracker->users++;
    tracker->worker = TAKE(worker);
}

static void cancel_worker(Worker *worker)
{
    worker->pass.cancelled = true;
    wakeup_send(&worker->wakeup);
}

/* The new worker does not know where folders were, so the open Spans may miss a move. */
static void replace_stuck_worker(Tracker *tracker)
{
    Worker *worker = tracker->worker;
    dev_t device = worker->pass.device;
    size_t slot = 0;
    while (slot < MOST_STALLED && tracker->stuck[slot])
        slot++;
    if (slot == MOST_STALLED || worker->pass.steps == 0 || device == worker->root_device)
        return;
    cancel_worker(worker);
    tracker->stuck[slot] = TAKE(tracker->worker);
    tracker->stalled[slot] = device;
    Span *span;
    LIST_FOREACH (span, &tracker->spans, link)
        span->incomplete = true;
    tracker->is_asked = true;
    start_worker(tracker);
}

static void wait_briefly(Tracker *tracker)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += (long)STUCK_US * 1000 / 4;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_timedwait(&tracker->answered, &tracker->lock, &until);
}

static void await_answer(Tracker *tracker, const Span *span)
{
    uint64_t moved_us = now_us();
    uint64_t deadline = moved_us + PATIENCE_US;
    for (uint64_t steps = 0; span->awaited && tracker->worker && !tracker->worker->is_late;) {
        if (steps != tracker->worker->pass.steps) {
            steps = tracker->worker->pass.steps;
            moved_us = now_us();
        }
        if (now_us() >= deadline) {
            tracker->worker->is_late = true;
            return;
        }
        if (now_us() - moved_us >= STUCK_US) {
            replace_stuck_worker(tracker);
            moved_us = now_us();
        }
        wait_briefly(tracker);
    }
}

/* Returns whether the worker has answered. */
static bool ask_for_pass(Tracker *tracker, Span *span)
{
    span->awaited = tracker->passes + 1;
    tracker->is_asked = true;
    if (tracker->worker)
        wakeup_send(&tracker->worker->wakeup);
    else
        start_worker(tracker);
    await_answer(tracker, span);
    bool answered = span->awaited == 0;
    span->awaited = 0;
    span->incomplete |= !answered;
    return answered;
}

/* The worker takes the lock before it reads a notice, so none can slip between the two tests. */
static bool has_no_news(const Tracker *tracker)
{
    const Worker *worker = tracker->worker;
    return worker && worker->is_resting && !is_readable(folders_fd(worker->folders));
}

void tracker_begin(Tracker *tracker, Span *span)
{
    HOLDING(&tracker->lock);
    LIST_INSERT_HEAD(&tracker->spans, span, link);
    if (has_no_news(tracker))
        begin_span(span, tracker->passes);
    else if (!ask_for_pass(tracker, span))
        begin_span(span, tracker->passes - (tracker->passes > 0));
}

void tracker_end(Tracker *tracker, Span *span)
{
    HOLDING(&tracker->lock);
    if (has_no_news(tracker))
        fill_span(span, tracker->worker);
    else
        ask_for_pass(tracker, span);
    LIST_REMOVE(span, link);
}

Tracker *tracker_new(int workdir, int lower)
{
    Tracker *tracker = malloc(sizeof *tracker);
    if (!tracker) {
        close_fd(&workdir);
        close_fd(&lower);
        return NULL;
    }
    *tracker = (Tracker){.workdir = workdir, .lower = lower, .users = 1};
    pthread_mutex_init(&tracker->lock, NULL);
    pthread_cond_init(&tracker->answered, NULL);
    return tracker;
}

void tracker_free(Tracker *tracker)
{
    if (!tracker)
        return;
    pthread_mutex_lock(&tracker->lock);
    if (tracker->worker)
        cancel_worker(tracker->worker);
    /* Its descriptors keep the sandbox's mounts alive, so wait for it unless it is stuck. */
    for (uint64_t deadline = now_us() + STUCK_US; tracker->worker && now_us() < deadline;)
        wait_briefly(tracker);
    release_tracker(tracker);
}
