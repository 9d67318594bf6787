#include "changes/watcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "changes/changes.h"
#include "os/thread.h"
#include "os/wakeup.h"

enum {
    /* Closing an inotify descriptor takes about 15 ms, so a brief sandbox is polled at first. */
    BRIEF_US = 1000000,
    BRIEF_POLL_MS = 10,
    /* When inotify has no watches left. All of the user's programs share that limit. */
    SLOW_POLL_MS = 500,
    MAX_WATCHES = 2048,
    /* The thread uses at most 1/DUTY of a processor, after a first burst. */
    DUTY = 25,
    BURST_US = 250000,
};

struct Watcher {
    pthread_t thread;
    Keeping keeping;
    bool in_git;
    Wakeup stop;
    int events;
    bool lacks_watch; /* some folder has no watch */
    Changes changes;
};

static void watch_folder(void *listener, const char *path)
{
    Watcher *watcher = listener;
    if (watcher->events < 0 || watcher->lacks_watch)
        return;
    AUTO_ARENA Arena arena = {0};
    AUTO_CLOSE int folder = open_beneath(watcher->changes.layers.holders[0],
                                         relative_join(&arena, LAYER_FILES, path), O_PATH);
    if (folder < 0)
        return;
    int watch = inotify_add_watch(watcher->events, arena_printf(&arena, "/proc/self/fd/%d", folder),
                                  IN_CREATE | IN_MOVED_TO);
    watcher->lacks_watch = watch < 0 || watch >= MAX_WATCHES;
}

/* Returns false once the thread is to stop. */
static bool pause_for(const Watcher *watcher, int timeout_ms, bool until_event)
{
    int events = until_event ? watcher->events : -1;
    return !(wait_readable(events, watcher->stop.fd, timeout_ms) & WAIT_CANCELLED);
}

static void update_baseline(Watcher *watcher)
{
    char events[4096];
    for (int i = 0; i < 1024 && read(watcher->events, events, sizeof events) > 0; i++)
        continue;
    Changes *changes = &watcher->changes;
    Error ignored; /* the last update, after the sandbox has ended, reports failures */
    if (baseline_update(&changes->baseline, &changes->layers, changes->host, &ignored) == 0 &&
        changes->baseline.dirty)
        best_effort(baseline_save(&changes->baseline, changes->layers.holders[0], false, &ignored));
    if (changes->baseline.originals.count > 0 && watcher->keeping.first_written)
        TAKE(watcher->keeping.first_written)(watcher->keeping.listener);
}

/* A census can take long on a cold cache, so the baseline is updated in between. */
static bool take_census(Watcher *watcher)
{
    Changes *changes = &watcher->changes;
    bool goes_on = true;
    uint64_t next_update = deadline_in_ms(SLOW_POLL_MS);
    while (census_continue(&changes->baseline.census, changes->host, changes->baseline.since) &&
           (goes_on = pause_for(watcher, 0, false))) {
        if (ms_until(next_update) == 0) {
            update_baseline(watcher);
            next_update = deadline_in_ms(SLOW_POLL_MS);
        }
    }
    census_save(&changes->baseline.census, changes->layers.holders[0]);
    return goes_on;
}

static void *watch(void *argument)
{
    Watcher *watcher = argument;
    Error ignored;
    uint64_t polled_until = watcher->keeping.brief ? now_us() + BRIEF_US : 0;
    if ((watcher->keeping.brief && !pause_for(watcher, BRIEF_POLL_MS, false)) ||
        changes_open(&watcher->changes, watcher->keeping.folder, watcher->in_git, &ignored) < 0)
        return NULL;
    watcher->changes.layers.never_chmod = true;
    watcher->changes.baseline.entering = watch_folder;
    watcher->changes.baseline.listener = watcher;
    if (!take_census(watcher))
        return NULL;

    for (uint64_t idle_until = 0;;) {
        uint64_t start = now_us();
        bool polling = start < polled_until;
        if (!polling && watcher->events < 0)
            watcher->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        /* Processor time: by wall time, a busy machine would make it pause for seconds. */
        uint64_t worked_us = thread_time_us();
        update_baseline(watcher);
        idle_until = MAX(idle_until, start) + (thread_time_us() - worked_us) * DUTY;

        bool lacks_watch = watcher->events < 0 || watcher->lacks_watch;
        if (!pause_for(watcher, ms_until(idle_until - BURST_US), false) ||
            !pause_for(watcher,
                       polling       ? BRIEF_POLL_MS
                       : lacks_watch ? SLOW_POLL_MS
                                     : -1,
                       true))
            return NULL;
    }
}

Watcher *watcher_start(const Keeping *keeping, bool in_git)
{
    AUTO_FREE Watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return NULL;
    *watcher =
        (Watcher){.keeping = *keeping, .in_git = in_git, .events = -1, .changes = CHANGES_INIT};
    if (wakeup_open(&watcher->stop) == 0 && thread_start(&watcher->thread, watch, watcher) == 0)
        return TAKE(watcher);
    wakeup_close(&watcher->stop);
    return NULL;
}

static void *close_events(void *events)
{
    close((int)(intptr_t)events);
    return NULL;
}

void watcher_stop(Watcher *watcher)
{
    if (!watcher)
        return;
    wakeup_send(&watcher->stop);
    pthread_join(watcher->thread, NULL);

    pthread_t closer;
    void *events = (void *)(intptr_t)watcher->events; /* NOLINT(performance-no-int-to-ptr) */
    if (watcher->events >= 0 && thread_start(&closer, close_events, events) == 0)
        pthread_detach(closer);
    else
        close_fd(&watcher->events);
    wakeup_close(&watcher->stop);
    changes_free(&watcher->changes);
    free(watcher);
}
