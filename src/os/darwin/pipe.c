#include "os/stream.h"

#include <fcntl.h>

#include "base/util.h"

/* PIPE_BUF is only 512 here, so one piece for each turn of the caller's loop would be slow. */
static ssize_t write_in_pieces(int fd, const char *data, size_t size)
{
    size_t done = 0;
    for (ssize_t count; done < size; done += (size_t)count)
        if ((count = stream_write_if_ready(fd, data + done, size - done)) <= 0)
            return done ? (ssize_t)done : count;
    return (ssize_t)done;
}

/* SIGPIPE goes to the process here, so blocking it in this thread would not keep it away. */
ssize_t pipe_write_some(int fd, const void *data, size_t size)
{
    int status = fcntl(fd, F_GETFL);
    int was_quiet = fcntl(fd, F_GETNOSIGPIPE);
    if (status < 0 || was_quiet < 0 || fcntl(fd, F_SETNOSIGPIPE, 1) < 0)
        return -1;
    ssize_t count = status & O_NONBLOCK ? write(fd, data, size) : write_in_pieces(fd, data, size);
    int problem = errno;
    best_effort(fcntl(fd, F_SETNOSIGPIPE, was_quiet));
    errno = problem;
    return count;
}

/* Darwin has none of the rest. Their callers copy instead. */
bool pipes_can_splice(void)
{
    return false;
}

static int unsupported(void)
{
    errno = ENOTSUP;
    return -1;
}

ssize_t pipe_peek(int from UNUSED, int to UNUSED, size_t size UNUSED)
{
    return unsupported();
}

ssize_t pipe_splice(int from UNUSED, int to UNUSED, size_t size UNUSED)
{
    return unsupported();
}

int pipe_resize(int fd UNUSED, size_t size UNUSED)
{
    return unsupported();
}
