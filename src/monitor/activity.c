/*
 * Telling the host's changes from the sandbox's. The kernel does not say who has changed a file.
 * But while no process inside has had the processor, a change can only be the host's.
 */
#include "monitor/state.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "base/io.h"

enum {
    MAX_THREADS = 256, /* with more, the sandbox counts as running */
    MAX_PERIODS = 1024,

    SAMPLE_RUNNING = 0,
    SAMPLE_IDLE = 1,
};

/*
 * The time that a file would get now, which lags the exact one by up to a tick. Since Linux 6.13, a
 * change to a file whose time was asked for brings that clock up to date for all files.
 */
static Time file_time_now(void)
{
    static int file = -1;
    struct stat info;
    if (file < 0)
        file = memfd_create("clock", MFD_CLOEXEC);
    if (fstat(file, &info) == 0 && futimens(file, NULL) == 0 && fstat(file, &info) == 0)
        return facts_from(&info).changed;
    struct timespec tick = {0};
    clock_gettime(CLOCK_REALTIME_COARSE, &tick);
    return time_from(tick);
}

static const struct dirent *next_id(DIR *listing)
{
    const struct dirent *entry;
    while ((entry = next_entry(listing)) && !isdigit((unsigned char)*entry->d_name))
        continue;
    return entry;
}

/* A thread that has run has been switched out since, or is running still. */
static bool add_thread(int tasks, const char *id, uint64_t *hash)
{
    char path[NAME_MAX + 16];
    snprintf(path, sizeof path, "%s/status", id);
    AUTO_BUF Buf status = {0};
    if (read_file_at(tasks, path, &status, 64 * KIB) < 0)
        return false;
    const char *switches = strstr(buf_text(&status), "\nvoluntary_ctxt_switches:");
    if (!switches || strstr(status.data, "\nState:\tR"))
        return false;
    *hash = hash_add(hash_add(*hash, id, strlen(id)), switches, strlen(switches));
    return true;
}

/* The init wakes by itself. But each process that it reaps adds to its children's page faults. */
static uint64_t sample_reaped(int proc)
{
    enum {
        CHILD_FAULTS_AFTER_NAME = 9
    };
    AUTO_BUF Buf stat = {0};
    const char *field =
        read_file_at(proc, "1/stat", &stat, 4 * KIB) < 0 ? NULL : strrchr(buf_text(&stat), ')');
    for (int i = 0; field && i < CHILD_FAULTS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field ? hash_add(0, field, strcspn(field + 1, " ") + 1) : 0;
}

static uint64_t sample_threads(DIR *processes)
{
    uint64_t hash = sample_reaped(dirfd(processes));
    size_t count = 0;
    rewinddir(processes);
    if (!hash || !next_id(processes))
        return SAMPLE_RUNNING;
    for (const struct dirent *process; (process = next_id(processes));) {
        char path[NAME_MAX + 16];
        snprintf(path, sizeof path, "%s/task", process->d_name);
        AUTO_DIR DIR *threads = open_listing(dirfd(processes), path);
        if (!threads)
            return SAMPLE_RUNNING;
        for (const struct dirent *thread; (thread = next_id(threads));)
            if (++count > MAX_THREADS || !add_thread(dirfd(threads), thread->d_name, &hash))
                return SAMPLE_RUNNING;
    }
    return hash;
}

uint64_t activity_sample(Monitor *monitor, bool deep)
{
    const Activity *activity = &monitor->activity;
    if (activity->is_idle || monitor->has_ended)
        return SAMPLE_IDLE;
    int root = monitor->walls[REPAIR_ROOT];
    AUTO_DIR DIR *processes = root < 0 ? NULL : open_listing(root, "proc");
    /* The init comes first. Without it, this is no /proc. */
    if (!processes || !next_id(processes))
        return SAMPLE_RUNNING;
    if (!next_id(processes) && activity->open_calls == 0)
        return SAMPLE_IDLE;
    return deep ? sample_threads(processes) : SAMPLE_RUNNING;
}

static Period *open_period(const Activity *activity)
{
    size_t count = activity->periods.count;
    return count && !activity->periods.items[count - 1].end ? &activity->periods.items[count - 1]
                                                            : NULL;
}

static void note_running(Monitor *monitor, Time since)
{
    Activity *activity = &monitor->activity;
    monitor->history_is_due = monitor->search.is_due = true;
    if (open_period(activity))
        return;
    if (activity->periods.count == MAX_PERIODS) {
        Period *periods = activity->periods.items;
        periods[1].start = periods[0].start;
        memmove(periods, periods + 1, --activity->periods.count * sizeof *periods);
    }
    vec_push(&activity->periods, (Period){since});
}

void activity_begin_call(Monitor *monitor)
{
    monitor->activity.is_idle = false;
    monitor->activity.sample = SAMPLE_RUNNING;
    monitor->activity.sampled = file_time_now();
    note_running(monitor, monitor->activity.sampled);
}

bool activity_has_run(Monitor *monitor)
{
    const Activity *activity = &monitor->activity;
    return !activity->is_idle && (activity->sample == SAMPLE_RUNNING ||
                                  activity_sample(monitor, true) != activity->sample);
}

bool activity_covers(Monitor *monitor, Time time)
{
    vec_each (period, &monitor->activity.periods)
        if (time >= period->start && (!period->end || time <= period->end))
            return true;
    return time >= monitor->activity.sampled && activity_has_run(monitor);
}

void activity_accept(Monitor *monitor, uint64_t sample)
{
    Activity *activity = &monitor->activity;
    if (activity->is_idle)
        return;
    bool was_still = sample != SAMPLE_RUNNING && sample == activity->sample;
    if (!was_still)
        note_running(monitor, activity->sampled);
    Period *period = open_period(activity);
    if (period && (was_still || sample == SAMPLE_IDLE))
        period->end = time_now();
    activity->is_idle = sample == SAMPLE_IDLE;
    activity->sample = sample;
    activity->sampled = file_time_now();
}
