#include "sandbox/widen/watch.h"

#include "os/wakeup.h"
#include "sandbox/state.h"

enum {
    SETTLE_INTERVAL_MS = 5000
};

struct PathWatch {
    Sandbox *sandbox;
    MonitorLink *monitor;
    int call; /* always open at the monitor, which does not hear of the sandbox's commands */
    Wakeup stop;
    pthread_t thread;
    bool has_thread;
};

static int begin_call(const PathWatch *watch, Error *err)
{
    AUTO_CLOSE int call = door_enter(monitor_door(watch->monitor));
    if (call < 0)
        return fail_errno(err, "reach the monitor");
    return monitor_begin_call(call, true, err) < 0 ? -1 : take_fd(&call);
}

static void settle_call(PathWatch *watch, Result *into)
{
    AUTO_RESULT Result *own = into ? NULL : result_new();
    Result *result = into ?: own;
    if (!result)
        return;
    size_t first = json_array_size(result->warnings);
    monitor_settle_call(watch->call, (Settlement){.blocks_written = 1, .takes_report = true},
                        result);
    close_fd(&watch->call);
    for (size_t at = first; at < json_array_size(result->warnings); at++)
        sandbox_log(watch->sandbox, json_pack("{ss sO}", "event", "warning", "text",
                                              json_array_get(result->warnings, at)));
}

/*
 * A workspace's calls are settled by the clock here. The next begins first, so that the monitor
 * never takes a change for the host's because no call was open. Without it the sandbox must end.
 */
static void *watch_monitor(void *context)
{
    PathWatch *watch = context;
    int interval_ms = watch->sandbox->is_single ? -1 : SETTLE_INTERVAL_MS;
    for (;;) {
        unsigned woken = wait_readable(monitor_end_fd(watch->monitor), watch->stop.fd, interval_ms);
        if (woken & WAIT_CANCELLED)
            return NULL;
        Error ignored;
        int next = woken ? -1 : begin_call(watch, &ignored);
        if (next < 0) {
            sandbox_stop(watch->sandbox);
            return NULL;
        }
        settle_call(watch, NULL);
        watch->call = next;
    }
}

int path_watch_start(PathWatch **out, Sandbox *sandbox, const Plan *plan, Error *err)
{
    PathWatch *watch = malloc(sizeof *watch);
    if (!watch)
        return fail_memory(err);
    *watch = (PathWatch){sandbox, .call = -1, .stop = {-1, -1}};
    int outcome = monitor_start_for_grant(&watch->monitor, plan, &sandbox->launched, err);
    if (outcome == 0 && watch->monitor && wakeup_open(&watch->stop) < 0)
        outcome = fail_errno(err, "make a pipe");
    if (outcome == 0 && watch->monitor && (watch->call = begin_call(watch, err)) < 0)
        outcome = -1;
    if (outcome == 0 && watch->monitor)
        *out = watch;
    else
        path_watch_end(watch, NULL);
    return outcome;
}

int path_watch_show_walls(PathWatch *watch, Error *err)
{
    if (!watch)
        return 0;
    Launched without_stock = watch->sandbox->launched;
    without_stock.for_repairs[REPAIR_STOCK] = -1;
    if (monitor_show_walls(watch->monitor, &without_stock, err) < 0)
        return -1;
    watch->has_thread = thread_start(&watch->thread, watch_monitor, watch) == 0;
    return watch->has_thread ? 0 : fail_errno(err, "start a thread to watch the monitor");
}

void path_watch_end(PathWatch *watch, Result *result)
{
    if (!watch)
        return;
    if (watch->has_thread) {
        wakeup_send(&watch->stop);
        pthread_join(watch->thread, NULL);
    }
    if (result && watch->call >= 0)
        settle_call(watch, result);
    close_fd(&watch->call);
    monitor_stop(watch->monitor);
    wakeup_close(&watch->stop);
    free(watch);
}
