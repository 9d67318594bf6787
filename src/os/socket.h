/* Unix sockets and pipes whose descriptors are close-on-exec. These return -1 with errno set. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

enum {
    SOCKET_MAX_FDS = 8
};

int socket_pair(int type, int ends[2]);
int pipe_make(int ends[2]);

/* One sendmsg, which never waits and never raises SIGPIPE. */
ssize_t socket_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count);
/*
 * One recvmsg, which never waits. `fd_count` says how many descriptors fit, and then how many
 * came. If some were lost, the error is EMFILE and none are kept.
 */
ssize_t socket_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count);
