#include "os/schedule.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/io.h"
#include "os/linux/proc.h"

enum {
    REPORT_SIZE = 1024
};

static bool read_report(DIR *tasks, const char *thread, const char *name, char text[REPORT_SIZE])
{
    char path[320];
    snprintf(path, sizeof path, "%s/%s", thread, name);
    AUTO_CLOSE int fd = openat(dirfd(tasks), path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, REPORT_SIZE - 1);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

void thread_times_add(ThreadTimes *sum, pid_t pid)
{
    AUTO_DIR DIR *tasks = proc_list(pid, "task");
    for (struct dirent *entry; tasks && (entry = next_entry(tasks));) {
        char text[REPORT_SIZE];
        ProcStat stat;
        if (!read_report(tasks, entry->d_name, "stat", text) || !proc_parse_stat(text, &stat))
            continue;
        sum->runnable += stat.state == 'R';
        sum->ids += strtoull(entry->d_name, NULL, 10);
        if (!read_report(tasks, entry->d_name, "schedstat", text))
            continue;
        char *rest = text;
        sum->ran_us += strtoull(rest, &rest, 10) / 1000;
        sum->waited_us += strtoull(rest, NULL, 10) / 1000;
    }
}

void threads_renice(pid_t pid, int nice)
{
    AUTO_DIR DIR *tasks = proc_list(pid, "task");
    for (struct dirent *entry; tasks && (entry = next_entry(tasks));) {
        pid_t thread = proc_id_of(entry->d_name);
        if (thread > 0 && getpriority(PRIO_PROCESS, (id_t)thread) < nice)
            best_effort(setpriority(PRIO_PROCESS, (id_t)thread, nice));
    }
}
