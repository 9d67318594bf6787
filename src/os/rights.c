#include "os/rights.h"

#include "base/util.h"

typedef union {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(RIGHTS_MAX * sizeof(int))];
} Control;

ssize_t rights_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                    size_t fd_count, int flags)
{
    if (fd_count > RIGHTS_MAX) {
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
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL | MSG_DONTWAIT);
}

static size_t collect_fds(struct msghdr *message, int fds[RIGHTS_MAX])
{
    size_t count = 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        size_t more = MIN((part->cmsg_len - CMSG_LEN(0)) / sizeof(int), RIGHTS_MAX - count);
        memcpy(fds + count, CMSG_DATA(part), more * sizeof(int));
        count += more;
    }
    return count;
}

ssize_t rights_receive(int socket, void *data, size_t size, int *fds, size_t *fd_count, int flags)
{
    size_t room = *fd_count;
    *fd_count = 0;
    Control control;
    struct iovec part = {data, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    ssize_t received = recvmsg(socket, &message, flags | MSG_DONTWAIT);
    if (received < 0)
        return -1;

    int arrived[RIGHTS_MAX];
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
