/* Sockets and pipes whose descriptors are close-on-exec. These return -1 with errno set. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

enum {
    SOCKET_MAX_FDS = 8,
    /* May be added to a socket's type, and is the one flag of socket_accept. */
    SOCKET_NONBLOCK = 1 << 16,
};

int socket_make(int family, int type);
/* Of Unix sockets. */
int socket_pair(int type, int ends[2]);
int socket_accept(int listener, int flags);
int pipe_make(int ends[2]);
int pipe_make_nonblocking(int ends[2]);

/* For a Unix socket in an open folder, whose `path` may be too long for an address. */
int socket_bind_at(int socket, int folder, const char *path, const char *name);
int socket_connect_at(int socket, int folder, const char *path, const char *name);
/* The process at the other end of a Unix socket, and its effective uid. */
pid_t socket_peer(int socket, uid_t *uid);
/* How many bytes a TCP socket has yet to deliver. */
int socket_unsent(int socket);

/*
 * A connection within this machine has no congestion to control. Where the host's default is BBR,
 * its pacing sets a timer for every packet, and halves the rate. Reno is in every Linux kernel.
 */
#define UNPACED_CONGESTION "reno"
int socket_stop_pacing(int socket);

/*
 * One sendmsg, which never waits for room and never raises SIGPIPE. Descriptors must be received
 * with socket_receive. On Darwin, sending a socket waits until they have been.
 */
ssize_t socket_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count);
/* Takes the descriptor, or -1. Its last close, which may be slow, is left to a kernel thread. */
void close_in_background(int fd);
/*
 * One recvmsg, which never waits. `fd_count` says how many descriptors fit, and then how many
 * came. If some were lost, the error is EMFILE and none are kept.
 */
ssize_t socket_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count);
