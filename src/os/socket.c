#include "os/socket.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/util.h"

typedef union {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(SOCKET_MAX_FDS * sizeof(int))];
} Control;

int socket_pair(int type, int ends[2])
{
    return socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends);
}

int pipe_make(int ends[2])
{
    return pipe2(ends, O_CLOEXEC);
}

ssize_t socket_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count)
{
    if (fd_count > SOCKET_MAX_FDS) {
        errno = EINVAL;
        return -1;
    }
    Control control = {0};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
    if (fd_count > 0) {
        message.msg_control = control.bytes;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(CMSG_DATA(rights), fds, fd_count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static size_t collect_fds(struct msghdr *message, int fds[SOCKET_MAX_FDS])
{
    size_t count = 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        size_t more = MIN((part->cmsg_len - CMSG_LEN(0)) / sizeof(int), SOCKET_MAX_FDS - count);
        memcpy(fds + count, CMSG_DATA(part), more * sizeof(int));
        count += more;
    }
    return count;
}

ssize_t socket_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
    size_t room = *fd_count;
    *fd_count = 0;
    Control control;
    struct iovec part = {data, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received < 0)
        return -1;

    int arrived[SOCKET_MAX_FDS];
    size_t count = collect_fds(&message, arrived);
    if (count > room || (message.msg_flags & MSG_CTRUNC)) {
        while (count > 0)
            close(arrived[--count]);
        errno = EMFILE;
        return -1;
    }
    for (; *fd_count < count; ++*fd_count)
        fds[*fd_count] = arrived[*fd_count];
    return received;
}
