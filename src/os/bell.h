/* Wakes a thread that waits in poll. It stays readable from a ring until it is cleared. */
#pragma once

#include <fcntl.h>

#include "base/util.h"
#include "os/socket.h"

typedef struct {
    int fd;
    int rope;
} Bell;

static inline int bell_open(Bell *bell)
{
    int ends[2] = {-1, -1};
    int outcome = pipe_make_nonblocking(ends);
    *bell = (Bell){.fd = ends[0], .rope = ends[1]};
    return outcome;
}

static inline void bell_ring(const Bell *bell)
{
    best_effort(write(bell->rope, "", 1));
}

static inline void bell_clear(const Bell *bell)
{
    char rings[256];
    while (read(bell->fd, rings, sizeof rings) > 0)
        continue;
}

static inline void bell_close(Bell *bell)
{
    close_fd(&bell->fd);
    close_fd(&bell->rope);
}
