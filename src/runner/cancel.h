/* A job is cancelled once its `cancel_fd` is readable or hung up. -1 never is. */
#pragma once

#include <poll.h>

#include "base/error.h"

static inline int poll_or_cancel(int fd, int cancel_fd, int timeout_ms, Error *err)
{
    struct pollfd watched[] = {{.fd = cancel_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    int ready;
    while ((ready = poll(watched, COUNT(watched), timeout_ms)) < 0 && errno == EINTR)
        continue;
    if (ready < 0)
        return fail_errno(err, "wait for a job");
    return watched[0].revents ? fail(err, "cancelled", "the job was cancelled") : 0;
}

/* Waits until `fd` is readable. */
static inline int wait_or_cancel(int fd, int cancel_fd, Error *err)
{
    return poll_or_cancel(fd, cancel_fd, -1, err);
}

static inline int check_cancel(int cancel_fd, Error *err)
{
    return cancel_fd < 0 ? 0 : poll_or_cancel(-1, cancel_fd, 0, err);
}
