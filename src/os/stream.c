#include "os/stream.h"

#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/util.h"
#include "os/socket.h"

ssize_t stream_write_if_ready(int fd, const void *data, size_t size)
{
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};
    if (poll(&wanted, 1, 0) > 0)
        return write(fd, data, MIN(size, PIPE_BUF));
    errno = EAGAIN;
    return -1;
}

ssize_t stream_write_some(int fd, const void *data, size_t size)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;
    if (S_ISSOCK(info.st_mode))
        return socket_send(fd, &(struct iovec){(void *)data, size}, 1, NULL, 0);
    if (S_ISFIFO(info.st_mode))
        return pipe_write_some(fd, data, size);
    if (S_ISCHR(info.st_mode) && isatty(fd))
        return stream_write_if_ready(fd, data, size);
    return write(fd, data, size);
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
