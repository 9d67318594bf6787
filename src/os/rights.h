/* What the systems' socket_send and socket_receive share: descriptors in a message. */
#pragma once

#include "os/socket.h"

enum {
    RIGHTS_MAX = SOCKET_MAX_FDS + 1 /* Darwin adds one of its own */
};

ssize_t rights_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count, int flags);
ssize_t rights_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count, int flags);
