/* A job is cancelled once its `cancel_fd` is readable or hung up. -1 never is. */
#pragma once

#include "base/error.h"
#include "os/wakeup.h"

static inline int poll_or_cancel(int fd, int cancel_fd, int timeout_ms, Error *err)
{
    return wait_readable(fd, cancel_fd, timeout_ms) & WAIT_CANCELLED
               ? fail(err, "cancelled", "the job was cancelled")
               : 0;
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
