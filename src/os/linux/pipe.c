#include "os/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>

#include "base/util.h"

static ssize_t write_to_pipe(int fd, const void *data, size_t size)
{
#ifdef RWF_NOWAIT
    struct iovec part = {(void *)data, size};
    ssize_t count = pwritev2(fd, &part, 1, -1, RWF_NOWAIT);
    if (count >= 0 || errno == EAGAIN || errno == EPIPE)
        return count;
#endif
    return stream_write_if_ready(fd, data, size);
}

/* The signal goes to the thread that writes, so blocking it here disturbs nobody else. */
ssize_t pipe_write_some(int fd, const void *data, size_t size)
{
    sigset_t pipe_signal;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    ssize_t count = write_to_pipe(fd, data, size);
    int problem = errno;
    int taken = 0;
    if (count < (ssize_t)size && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE))
        sigwait(&pipe_signal, &taken);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = problem;
    return count;
}

ssize_t pipe_peek(int from, int to, size_t size)
{
    return tee(from, to, size, SPLICE_F_NONBLOCK);
}

int pipe_resize(int fd, size_t size)
{
    return fcntl(fd, F_SETPIPE_SZ, (int)size) < 0 ? -1 : 0;
}

ssize_t pipe_splice(int from, int to, size_t size)
{
    return splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}

bool pipes_can_splice(void)
{
    return true;
}
