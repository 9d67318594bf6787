/*
 * Darwin makes no descriptor close-on-exec from birth. Our own programs never inherit one in that
 * gap, since they are spawned with POSIX_SPAWN_CLOEXEC_DEFAULT.
 *
 * Its collector of descriptors in flight takes a socket that only a message refers to for garbage,
 * and shuts it down. So the sender must keep a socket open until it has arrived. A message with
 * descriptors therefore carries one more, the receipt: a pipe that the receiver closes.
 */
#include "os/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/util.h"
#include "os/darwin/private.h"
#include "os/rights.h"

enum {
    QUEUE_BYTES = 208 * 1024, /* what Linux gives; the default is 8 KiB, and 4 for datagrams */
    RECEIPT_US = 10 * 1000 * 1000,
};

/* Takes the descriptor, or the -1 of a failure to make it. */
static int with_flags(int made, int flags)
{
    AUTO_CLOSE int fd = made;
    int status = fd < 0 ? -1 : fcntl(fd, F_GETFL);
    if (status < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    /* An accepted socket starts with its listener's. */
    status = flags & SOCKET_NONBLOCK ? status | O_NONBLOCK : status & ~O_NONBLOCK;
    return fcntl(fd, F_SETFL, status) < 0 ? -1 : take_fd(&fd);
}

static int pair_with_flags(int ends[2], int flags)
{
    ends[0] = with_flags(ends[0], flags);
    ends[1] = with_flags(ends[1], flags);
    if (ends[0] >= 0 && ends[1] >= 0)
        return 0;
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    return -1;
}

int socket_make(int family, int type)
{
    return with_flags(socket(family, type & ~SOCKET_NONBLOCK, 0), type);
}

int socket_pair(int type, int ends[2])
{
    if (socketpair(AF_UNIX, type & ~SOCKET_NONBLOCK, 0, ends) < 0)
        return -1;
    for (int end = 0; end < 2; end++) {
        best_effort(setsockopt(ends[end], SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_BYTES}, sizeof(int)));
        best_effort(setsockopt(ends[end], SOL_SOCKET, SO_RCVBUF, &(int){QUEUE_BYTES}, sizeof(int)));
    }
    return pair_with_flags(ends, type);
}

int socket_accept(int listener, int flags)
{
    return with_flags(accept(listener, NULL, NULL), flags);
}

int pipe_make(int ends[2])
{
    return pipe(ends) < 0 ? -1 : pair_with_flags(ends, 0);
}

int pipe_make_nonblocking(int ends[2])
{
    return pipe(ends) < 0 ? -1 : pair_with_flags(ends, SOCKET_NONBLOCK);
}

/* An address holds about 100 bytes. For a longer path, this thread alone enters the folder. */
static int call_at(int (*call)(int, const struct sockaddr *, socklen_t), int socket, int folder,
                   const char *path, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "%s/%s", path, name) < room)
        return call(socket, (struct sockaddr *)&address, sizeof address);
    strncpy(address.sun_path, name, room - 1);
    if (pthread_fchdir_np(folder) < 0)
        return -1;
    int result = call(socket, (struct sockaddr *)&address, sizeof address);
    int problem = errno;
    pthread_fchdir_np(-1);
    errno = problem;
    return result;
}

int socket_bind_at(int socket, int folder, const char *path, const char *name)
{
    return call_at(bind, socket, folder, path, name);
}

int socket_connect_at(int socket, int folder, const char *path, const char *name)
{
    return call_at(connect, socket, folder, path, name);
}

pid_t socket_peer(int socket, uid_t *uid)
{
    gid_t gid = 0;
    pid_t pid = -1;
    if (getpeereid(socket, uid, &gid) < 0 ||
        getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, &pid, &(socklen_t){sizeof pid}) < 0)
        return -1;
    return pid;
}

int socket_unsent(int socket)
{
    int count = 0;
    socklen_t size = sizeof count;
    return getsockopt(socket, SOL_SOCKET, SO_NWRITE, &count, &size) < 0 ? -1 : count;
}

/* Darwin does not pace by default. */
int socket_stop_pacing(int socket UNUSED)
{
    return 0;
}

/* With the errors that Linux gives for a datagram socket that is full, or whose peer has gone. */
static ssize_t send_now(int socket, struct iovec *parts, size_t part_count, const int *fds,
                        size_t fd_count)
{
    ssize_t sent = rights_send(socket, parts, part_count, fds, fd_count, MSG_NBIO);
    if (sent < 0 && errno == EDESTADDRREQ) {
        errno = ECONNREFUSED;
    } else if (sent < 0 && errno == ENOBUFS) {
        poll(NULL, 0, 1); /* it counts as writable all the same, so the caller would spin */
        errno = EAGAIN;
    }
    return sent;
}

static bool has_socket(const int *fds, size_t count)
{
    struct stat info;
    for (size_t at = 0; at < count; at++)
        if (fstat(fds[at], &info) == 0 && S_ISSOCK(info.st_mode))
            return true;
    return false;
}

/* A receiver that dies closes it too. */
static void await_receipt(int receipt)
{
    uint64_t deadline_us = now_us() + RECEIPT_US;
    struct pollfd closed = {receipt, POLLIN};
    while (poll(&closed, 1, ms_until(deadline_us)) < 0 && errno == EINTR)
        continue;
}

ssize_t socket_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count)
{
    if (fd_count == 0)
        return send_now(socket, parts, part_count, NULL, 0);
    int ends[2];
    errno = EINVAL;
    if (fd_count > SOCKET_MAX_FDS || pipe_make(ends) < 0)
        return -1;
    AUTO_CLOSE int receipt = ends[0];
    int all[RIGHTS_MAX];
    memcpy(all, fds, fd_count * sizeof *fds);
    all[fd_count] = ends[1];
    ssize_t sent = send_now(socket, parts, part_count, all, fd_count + 1);
    close_fd(&ends[1]);
    if (sent >= 0 && has_socket(fds, fd_count))
        await_receipt(receipt);
    return sent;
}

ssize_t socket_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
    int all[RIGHTS_MAX];
    size_t count = MIN(*fd_count + 1, RIGHTS_MAX);
    ssize_t received = rights_receive(socket, data, size, all, &count, 0);
    for (*fd_count = 0; *fd_count + 1 < count; ++*fd_count) {
        fds[*fd_count] = all[*fd_count];
        best_effort(fcntl(all[*fd_count], F_SETFD, FD_CLOEXEC));
    }
    if (count > 0)
        close(all[count - 1]);
    return received;
}

/* Nothing here is slow to close. */
void close_in_background(int fd)
{
    close_fd(&fd);
}
