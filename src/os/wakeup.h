/*
 * How a thread or a signal handler wakes a thread that waits in poll: a self-pipe. Whatever can be
 * cancelled takes a `cancel_fd`, which is a Wakeup's `fd` or the socket of the client that asked.
 */
#pragma once

#include <poll.h>

#include "base/clock.h"
#include "base/util.h"
#include "os/socket.h"

typedef struct {
    int fd; /* readable from a wakeup_send until wakeup_clear, for any number of threads */
    int write_fd;
} Wakeup;

/* It can be closed whether this fails or not. -1 with errno set. */
static inline int wakeup_open(Wakeup *wakeup)
{
    int ends[2] = {-1, -1};
    int outcome = pipe_make_nonblocking(ends);
    *wakeup = (Wakeup){ends[0], ends[1]};
    return outcome;
}

/* Safe in a signal handler. A full pipe is readable already. */
static inline void wakeup_send(const Wakeup *wakeup)
{
    int saved = errno;
    while (write(wakeup->write_fd, "", 1) < 0 && (errno == EINTR || errno == ENOMEM))
        continue;
    errno = saved;
}

static inline void wakeup_clear(const Wakeup *wakeup)
{
    char bytes[256];
    while (read(wakeup->fd, bytes, sizeof bytes) == sizeof bytes)
        continue;
}

static inline void wakeup_close(Wakeup *wakeup)
{
    close_fd(&wakeup->fd);
    close_fd(&wakeup->write_fd);
}

enum {
    WAIT_READY = 1 << 0,
    WAIT_CANCELLED = 1 << 1,
};

/*
 * Waits until either is readable or hung up, and says which; 0 after the time-out. Each argument
 * may be -1 for none. Signals do not end the wait.
 */
static inline unsigned wait_readable(int fd, int cancel_fd, int timeout_ms)
{
    struct pollfd watched[] = {{fd, POLLIN}, {cancel_fd, POLLIN}};
    uint64_t deadline_us = deadline_in_ms(timeout_ms);
    while (poll(watched, COUNT(watched), timeout_ms) < 0 && (errno == EINTR || errno == ENOMEM))
        timeout_ms = ms_until(deadline_us);
    return (watched[0].revents ? WAIT_READY : 0) | (watched[1].revents ? WAIT_CANCELLED : 0);
}

static inline bool is_readable(int fd)
{
    return fd >= 0 && wait_readable(fd, -1, 0);
}
