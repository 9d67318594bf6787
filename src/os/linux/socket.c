#include "os/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include "base/util.h"
#include "os/rights.h"

static int with_flags(int type)
{
    return (type & ~SOCKET_NONBLOCK) | (type & SOCKET_NONBLOCK ? SOCK_NONBLOCK : 0) | SOCK_CLOEXEC;
}

int socket_make(int family, int type)
{
    return socket(family, with_flags(type), 0);
}

int socket_pair(int type, int ends[2])
{
    return socketpair(AF_UNIX, with_flags(type), 0, ends);
}

int socket_accept(int listener, int flags)
{
    return accept4(listener, NULL, NULL, with_flags(flags));
}

int pipe_make(int ends[2])
{
    return pipe2(ends, O_CLOEXEC);
}

int pipe_make_nonblocking(int ends[2])
{
    return pipe2(ends, O_CLOEXEC | O_NONBLOCK);
}

/* An address holds about 100 bytes, so a longer path is reached through the open folder. */
static struct sockaddr_un address_of(int folder, const char *path, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "%s/%s", path, name) >= room)
        snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

int socket_bind_at(int socket, int folder, const char *path, const char *name)
{
    struct sockaddr_un address = address_of(folder, path, name);
    return bind(socket, (struct sockaddr *)&address, sizeof address);
}

int socket_connect_at(int socket, int folder, const char *path, const char *name)
{
    struct sockaddr_un address = address_of(folder, path, name);
    return connect(socket, (struct sockaddr *)&address, sizeof address);
}

pid_t socket_peer(int socket, uid_t *uid)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return -1;
    *uid = peer.uid;
    return peer.pid;
}

int socket_unsent(int socket)
{
    int count = 0;
    return ioctl(socket, TIOCOUTQ, &count) < 0 ? -1 : count;
}

int socket_stop_pacing(int socket)
{
    return setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, UNPACED_CONGESTION,
                      sizeof UNPACED_CONGESTION - 1);
}

ssize_t socket_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count)
{
    return rights_send(socket, parts, part_count, fds, fd_count, 0);
}

ssize_t socket_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
    return rights_receive(socket, data, size, fds, fd_count, MSG_CMSG_CLOEXEC);
}

/* One kernel thread does all such closing, so many busy cores would heap work on it without end. */
static bool machine_is_calm(void)
{
    enum {
        FEW_RUNNING = 4
    };
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    char *end = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strchr(text, '/') : NULL;
    const char *running = end ? memrchr(text, ' ', (size_t)(end - text)) : NULL;
    return running && strtol(running, NULL, 10) <= FEW_RUNNING;
}

/*
 * A socket that is in flight to itself is garbage, and so is what travels with it. The kernel
 * collects that when another Unix socket is released, in a worker since Linux 6.8.
 */
void close_in_background(int fd)
{
    int ends[2] = {-1, -1};
    if (fd >= 0 && machine_is_calm() && socket_pair(SOCK_DGRAM, ends) == 0)
        best_effort(socket_send(ends[0], &(struct iovec){"", 1}, 1, (int[]){fd, ends[1]}, 2));
    close_fd(&fd);
    close_fd(&ends[1]);
    close_fd(&ends[0]);
}
