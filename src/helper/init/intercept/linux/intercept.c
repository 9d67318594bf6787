#include "helper/init/intercept/intercept.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/path.h"
#include "helper/init/intercept/linux/worker.h"

/* Of Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum {
    /* Beyond this, calls wait in the kernel. */
    MAX_WORKERS = 16
};

static int listener = -1;
static int locks = -1;
static uint32_t image_capabilities;
static size_t worker_count;
static struct {
    pid_t pid;
    Notification notification;
} workers[MAX_WORKERS];

void intercept_begin(int fd, uint32_t capabilities)
{
    listener = fd;
    image_capabilities = capabilities;
    /* Wakes the caller and the init on the same processor, which is several times as fast. */
    best_effort(ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP));
}

bool intercept_is_on(void)
{
    return listener >= 0;
}

int intercept_fd(void)
{
    return worker_count < MAX_WORKERS ? listener : -1;
}

static bool needs_worker(Request *request, const Mounts *mounts)
{
    RequestKind kind = request->notification.kind;
    if (kind == REQUEST_RMDIR)
        return held_folder_may_be_meant(request, mounts);
    return sets_id_bit(kind) || held_file_may_be_meant(request, mounts) ||
           (kind == REQUEST_RENAME && folder_may_be_renamed(request, mounts));
}

static int start_worker(Request *request, const Mounts *mounts)
{
    if (locks < 0)
        locks = memfd_create("locks", MFD_CLOEXEC);
    pid_t pid = locks < 0 ? -1 : fork();
    if (pid == 0)
        worker_run(request, mounts, locks, image_capabilities);
    if (pid < 0)
        return -1;
    workers[worker_count].pid = pid;
    workers[worker_count++].notification = request->notification;
    return 0;
}

/* Skipping the call takes nothing from anybody, so the path is judged by its text. */
static bool keeps_its_times(const char *path, const Mounts *mounts)
{
    vec_each (mount, mounts)
        if (mount->flags & MOUNT_KEEPS_TIMES && path_within(path, mount->target))
            return !strstr(path, "/..");
    return false;
}

void intercept_take(const Mounts *mounts)
{
    CLEANUP(request_close) Request request;
    if (!request_receive(listener, image_capabilities != 0, &request))
        return;
    if (request.notification.kind == REQUEST_TIMES)
        notification_answer(&request.notification,
                            keeps_its_times(request.path.text, mounts) ? 0 : ANSWER_CONTINUE);
    else if (!needs_worker(&request, mounts) || start_worker(&request, mounts) < 0)
        notification_answer(&request.notification, ANSWER_CONTINUE);
}

bool intercept_has_workers(void)
{
    return worker_count > 0;
}

static size_t index_of(pid_t pid)
{
    size_t index = 0;
    while (index < worker_count && workers[index].pid != pid)
        index++;
    return index;
}

bool intercept_is_worker(pid_t pid)
{
    return index_of(pid) < worker_count;
}

void intercept_reaped(pid_t pid)
{
    size_t index = index_of(pid);
    if (index == worker_count)
        return;
    /* The caller of a worker that was killed would wait for ever. A second answer is ignored. */
    notification_answer(&workers[index].notification, ANSWER_CONTINUE);
    workers[index] = workers[--worker_count];
}
