#include "os/process.h"

#include <fcntl.h>
#include <libproc.h>
#include <sys/event.h>
#include <sys/proc.h>

#include "base/util.h"
#include "os/darwin/process.h"
#include "os/socket.h"

/* The time of birth tells a process from a later one with its id. */
typedef struct {
    int64_t pid;
    uint64_t born_us;
} Token;

bool process_describe(pid_t pid, struct proc_bsdinfo *info)
{
    const uint64_t zombies_too = 1;
    return proc_pidinfo(pid, PROC_PIDTBSDINFO, zombies_too, info, sizeof *info) == sizeof *info;
}

uint64_t process_born_us(const struct proc_bsdinfo *info)
{
    return info->pbi_start_tvsec * 1000000 + info->pbi_start_tvusec;
}

bool process_is_stopped(pid_t pid)
{
    struct proc_bsdinfo info;
    return process_describe(pid, &info) && info.pbi_status == SSTOP;
}

/* A queue is readable while an event waits in it, and nobody ever takes this one out. */
static int queue_with(const struct kevent *event)
{
    AUTO_CLOSE int queue = kqueue();
    if (queue < 0 || fcntl(queue, F_SETFD, FD_CLOEXEC) < 0 ||
        kevent(queue, event, 1, NULL, 0, NULL) < 0)
        return -1;
    return take_fd(&queue);
}

static int watch_ended(void)
{
    return queue_with(&(struct kevent){.filter = EVFILT_TIMER, .flags = EV_ADD | EV_ONESHOT});
}

int process_watch(pid_t pid)
{
    int watch = queue_with(&(struct kevent){
        .ident = (uintptr_t)pid, .filter = EVFILT_PROC, .flags = EV_ADD, .fflags = NOTE_EXIT});
    /* A zombie cannot be watched. */
    return watch < 0 && errno == ESRCH ? watch_ended() : watch;
}

int process_watch_token(pid_t pid)
{
    struct proc_bsdinfo info;
    int ends[2];
    if (!process_describe(pid, &info) || pipe_make(ends) < 0)
        return -1;
    AUTO_CLOSE int token = ends[0];
    AUTO_CLOSE int input = ends[1];
    Token content = {pid, process_born_us(&info)};
    return write(input, &content, sizeof content) < 0 ? -1 : take_fd(&token);
}

int process_watch_claim(int token)
{
    AUTO_CLOSE int taken = token;
    Token content;
    if (taken < 0 || read(taken, &content, sizeof content) != sizeof content)
        return -1;
    AUTO_CLOSE int watch = process_watch((pid_t)content.pid);
    struct proc_bsdinfo info;
    if (process_describe((pid_t)content.pid, &info) && process_born_us(&info) == content.born_us)
        return take_fd(&watch);
    return watch_ended();
}

int process_kill(int watch UNUSED)
{
    errno = ENOTSUP;
    return -1;
}

/* Trying every number would take long, since the limit may be in the billions. */
int close_from(int first)
{
    struct proc_fdinfo open_fds[256];
    for (bool may_be_more = true; may_be_more;) {
        int size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open_fds, sizeof open_fds);
        if (size <= 0)
            return -1;
        may_be_more = false;
        for (size_t at = 0; at < (size_t)size / sizeof *open_fds; at++) {
            if (open_fds[at].proc_fd >= first && close(open_fds[at].proc_fd) == 0)
                may_be_more = size == sizeof open_fds;
        }
    }
    return 0;
}

/* Only setting it would tell. */
int process_umask(void)
{
    errno = ENOTSUP;
    return -1;
}

RootKind root_kind(void)
{
    return geteuid() == 0 ? ROOT_OF_MACHINE : ROOT_NONE;
}

bool orphans_can_be_adopted(void)
{
    return false;
}
