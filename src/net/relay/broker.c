#include "net/relay/broker.h"

#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <linux/nsfs.h>
#include <linux/sockios.h>

#include "net/relay/confine.h"
#include "os/process.h"
#include "os/socket.h"
#include "wire/frame.h"

enum {
    BROKER_FD = 3
};

/* The answer is a frame whose type is an errno, or 0 with the socket. */
typedef struct {
    int family; /* 0 to answer the SYN */
    Syn syn;
} BuiltinCall;

static int enter_namespace(int inside)
{
    AUTO_CLOSE int network = ioctl(inside, SIOCGSKNS);
    AUTO_CLOSE int user = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);
    /* EINVAL: we are in that user namespace already. */
    if (user < 0 || (setns(user, CLONE_NEWUSER) < 0 && errno != EINVAL))
        return -1;
    return setns(network, CLONE_NEWNET);
}

static int run_builtin(const BuiltinCall *builtin)
{
    if (!builtin->family)
        return syn_answer(&builtin->syn);
    return socket(builtin->family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int serve(int channel, int inside)
{
    if (confine_hide_memory() < 0 || enter_namespace(inside) < 0 || dup2(channel, BROKER_FD) < 0 ||
        close_from(BROKER_FD + 1) < 0 || confine_broker() < 0 ||
        frame_send(BROKER_FD, 0, NULL, NULL, 0) < 0)
        return EXIT_FAILURE;
    BuiltinCall builtin;
    while (recv(BROKER_FD, &builtin, sizeof builtin, MSG_WAITALL) == sizeof builtin) {
        AUTO_CLOSE int fd = run_builtin(&builtin);
        if (frame_send(BROKER_FD, fd < 0 ? errno : 0, NULL, &fd, fd < 0 ? 0 : 1) < 0)
            break;
    }
    return EXIT_SUCCESS;
}

int broker_start(int inside)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        _exit(serve(ends[1], inside));
    close(ends[1]);
    AUTO_FRAME Frame ready = {0};
    return pid < 0 || frame_receive(ours, &ready, 0, 0) < 0 ? -1 : take_fd(&ours);
}

static int ask(int broker, const BuiltinCall *builtin)
{
    AUTO_FRAME Frame answer = {0};
    if (send(broker, builtin, sizeof *builtin, MSG_NOSIGNAL) < 0 ||
        frame_receive(broker, &answer, 0, 0) < 0)
        return -1;
    errno = (int)answer.head.type ?: EMFILE;
    return frame_take_fd(&answer, 0);
}

int broker_socket(int broker, int family)
{
    return ask(broker, &(BuiltinCall){.family = family});
}

int broker_answer(int broker, const Syn *syn)
{
    return ask(broker, &(BuiltinCall){.syn = *syn});
}
