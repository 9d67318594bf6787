/*
 * Before glibc 2.34, posix_spawn cannot close the descriptors that it was not told about, so this
 * does its work. The child shares the caller's memory until execve, and only makes system calls.
 */
#include "os/start.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/util.h"
#include "os/process.h"

/* Each is first copied above all the places, where it cannot be overwritten before its turn. */
static int place_fds(const int *fds, int *copies, int count)
{
    for (int place = 0; place < count; place++) {
        AUTO_CLOSE int null = fds[place] < 0 ? open("/dev/null", O_RDWR) : -1;
        if (fds[place] < 0 && null < 0)
            return -1;
        copies[place] = fcntl(MAX(fds[place], null), F_DUPFD, count);
        if (copies[place] < 0)
            return -1;
    }
    for (int place = 0; place < count; place++)
        if (dup2(copies[place], place) < 0)
            return -1;
    return close_from(count);
}

/* The handlers go before the mask does, since one of the caller's must never run here. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int start_process(pid_t *pid, const char *path, char *const *argv, char *const *environment,
                  const int *fds, int fd_count)
{
    AUTO_FREE int *copies = calloc((size_t)fd_count + 1, sizeof *copies);
    if (!copies)
        return ENOMEM;
    sigset_t all;
    sigset_t before;
    int cancel_state;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    volatile int problem = 0;
    pid_t child = vfork();
    if (child == 0) {
        if (setsid() >= 0 && place_fds(fds, copies, fd_count) == 0) {
            reset_signals();
            execve(path, argv, environment);
        }
        problem = errno;
        _exit(127);
    }
    if (child < 0)
        problem = errno;
    else if (problem)
        waitpid(child, NULL, 0);
    else
        *pid = child;

    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}
