#include "helper/walls/linux/loopback.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/util.h"

/* Only CAP_NET_RAW can untie a socket from its device. */
static int make_socket(int type, int protocol)
{
    errno = EACCES;
    if ((type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != SOCK_STREAM ||
        (protocol != 0 && protocol != IPPROTO_TCP))
        return -1;
    AUTO_CLOSE int made = socket(AF_INET, type | SOCK_CLOEXEC, IPPROTO_TCP);
    if (made < 0 || setsockopt(made, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0)
        return -1;
    return take_fd(&made);
}

void loopback_answer(int listener)
{
    struct seccomp_notif request = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
        return;
    int type = (int)request.data.args[1];
    AUTO_CLOSE int made = make_socket(type, (int)request.data.args[2]);
    struct seccomp_notif_addfd handed = {.id = request.id,
                                         .flags = SECCOMP_ADDFD_FLAG_SEND,
                                         .srcfd = (uint32_t)made,
                                         .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    if (made >= 0 && ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &handed) >= 0)
        return;
    struct seccomp_notif_resp refusal = {.id = request.id, .error = -errno};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &refusal);
}
