#include "net/relay/porter.h"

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
    PORTER_FD = 3
};

/* The answer is a frame whose type is an errno, or 0 with the socket. */
typedef struct {
    int family; /* 0 to answer the knock */
    Knock knock;
} Errand;

static int enter_namespace(int inside)
{
    AUTO_CLOSE int network = ioctl(inside, SIOCGSKNS);
    AUTO_CLOSE int user = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);
    /* EINVAL: we are in that user namespace already. */
    if (user < 0 || (setns(user, CLONE_NEWUSER) < 0 && errno != EINVAL))
        return -1;
    return setns(network, CLONE_NEWNET);
}

static int run_errand(const Errand *errand)
{
    if (!errand->family)
        return knock_answer(&errand->knock);
    return socket(errand->family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int serve(int channel, int inside)
{
    if (confine_hide_memory() < 0 || enter_namespace(inside) < 0 || dup2(channel, PORTER_FD) < 0 ||
        close_from(PORTER_FD + 1) < 0 || confine_porter() < 0 ||
        frame_send(PORTER_FD, 0, NULL, NULL, 0) < 0)
        return EXIT_FAILURE;
    Errand errand;
    while (recv(PORTER_FD, &errand, sizeof errand, MSG_WAITALL) == sizeof errand) {
        AUTO_CLOSE int fd = run_errand(&errand);
        if (frame_send(PORTER_FD, fd < 0 ? errno : 0, NULL, &fd, fd < 0 ? 0 : 1) < 0)
            break;
    }
    return EXIT_SUCCESS;
}

int porter_start(int inside)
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

static int ask(int porter, const Errand *errand)
{
    AUTO_FRAME Frame answer = {0};
    if (send(porter, errand, sizeof *errand, MSG_NOSIGNAL) < 0 ||
        frame_receive(porter, &answer, 0, 0) < 0)
        return -1;
    errno = (int)answer.head.type ?: EMFILE;
    return frame_take_fd(&answer, 0);
}

int porter_socket(int porter, int family)
{
    return ask(porter, &(Errand){.family = family});
}

int porter_answer(int porter, const Knock *knock)
{
    return ask(porter, &(Errand){.knock = *knock});
}
