/* A job is cancelled once its `cancel_fd` is readable or hung up. -1 never is. */
#pragma once

#include "base/error.h"
#include "os/wakeup.h"

#define fail_job_cancelled(err) fail(err, "cancelled", "the job was cancelled")

/* Waits until `fd` is readable, or the time has passed. Each may be -1 for none. */
static inline int wait_or_cancel(int fd, int cancel_fd, int timeout_ms, Error *err)
{
    return wait_readable(fd, cancel_fd, timeout_ms) & WAIT_CANCELLED ? fail_job_cancelled(err) : 0;
}
