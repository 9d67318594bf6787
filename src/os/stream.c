#include "os/stream.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/util.h"

/* After poll, a pipe takes PIPE_BUF bytes at once, and a terminal soon will. */
static ssize_t write_if_ready(int fd, const void *data, size_t size)
{
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};
    if (poll(&wanted, 1, 0) > 0)
        return write(fd, data, MIN(size, PIPE_BUF));
    errno = EAGAIN;
    return -1;
}

static ssize_t write_to_pipe(int fd, const void *data, size_t size)
{
#ifdef RWF_NOWAIT
    struct iovec part = {(void *)data, size};
    ssize_t count = pwritev2(fd, &part, 1, -1, RWF_NOWAIT);
    if (count >= 0 || errno == EAGAIN || errno == EPIPE)
        return count;
#endif
    return write_if_ready(fd, data, size);
}

/* The signal goes to the thread that writes, so blocking it here disturbs nobody else. */
static ssize_t write_to_pipe_quietly(int fd, const void *data, size_t size)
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

ssize_t stream_write_some(int fd, const void *data, size_t size)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;
    if (S_ISSOCK(info.st_mode))
        return send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (S_ISFIFO(info.st_mode))
        return write_to_pipe_quietly(fd, data, size);
    if (S_ISCHR(info.st_mode) && isatty(fd))
        return write_if_ready(fd, data, size);
    return write(fd, data, size);
}

ssize_t pipe_peek(int from, int to, size_t size)
{
    return tee(from, to, size, SPLICE_F_NONBLOCK);
}

int pipe_resize(int fd, size_t size)
{
    return fcntl(fd, F_SETPIPE_SZ, (int)size) < 0 ? -1 : 0;
}

bool stream_is_null(int fd)
{
    struct stat info;
    struct stat null;
    return fstat(fd, &info) == 0 && S_ISCHR(info.st_mode) && stat("/dev/null", &null) == 0 &&
           info.st_rdev == null.st_rdev;
}

bool streams_are_same(int a, int b)
{
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

size_t stream_backlog(int fd)
{
    int count = 0;
    return ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}
