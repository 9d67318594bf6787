#include "helper/init/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    MAX_RESERVED = 8
};

static Pty reserved[MAX_RESERVED];
static size_t reserved_count;

static int open_master(Pty *pty)
{
    pty->master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (pty->master >= 0 && grantpt(pty->master) == 0 && unlockpt(pty->master) == 0 &&
        ptsname_r(pty->master, pty->name, sizeof pty->name) == 0)
        return 0;
    close_fd(&pty->master);
    return -1;
}

static int open_slave(const Pty *pty)
{
    return open(pty->name, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

const Pty *terminal_reserve(void)
{
    Pty *pty = &reserved[reserved_count];
    if (reserved_count == MAX_RESERVED || open_master(pty) < 0)
        return NULL;
    /* Once it has been open, the master shows a hang-up whenever nobody has it. */
    int once = open_slave(pty);
    close_fd(&once);
    reserved_count++;
    return pty;
}

static int take_reserved(Pty *taken)
{
    static size_t turn;
    for (size_t tried = 0; tried < reserved_count; tried++) {
        *taken = reserved[turn++ % reserved_count];
        struct pollfd state = {.fd = taken->master};
        if (poll(&state, 1, 0) == 1 && (state.revents & POLLHUP))
            return taken->master = fcntl(taken->master, F_DUPFD_CLOEXEC, 0);
    }
    errno = EBUSY;
    return -1;
}

int terminal_open(const Exec *exec, int *master, int *terminal)
{
    Pty pty;
    if ((reserved_count ? take_reserved(&pty) : open_master(&pty)) < 0)
        return -1;
    *master = pty.master;
    *terminal = open_slave(&pty);
    if (*terminal < 0 || tcflush(*terminal, TCIOFLUSH) < 0 ||
        tcsetattr(*terminal, TCSANOW, &exec->traits.modes) < 0)
        return -1;
    return ioctl(*terminal, TIOCSWINSZ, &exec->traits.window);
}

static int follow_job(pid_t job, const sigset_t *all)
{
    for (;;) {
        int number = 0;
        int status = 0;
        if (sigwait(all, &number) != 0)
            continue;
        if (number != SIGCHLD) {
            kill(-job, number);
        } else if (waitpid(job, &status, WNOHANG | WUNTRACED) == job) {
            if (!WIFSTOPPED(status))
                return status;
            kill(getpid(), SIGSTOP);
        }
    }
}

int terminal_lead(int terminal, int *wait_status)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    if (ioctl(terminal, TIOCSCTTY, 0) < 0 || sigprocmask(SIG_BLOCK, &all, &before) < 0)
        return -1;
    pid_t job = fork();
    if (job < 0)
        return -1;
    /* Both do it, so that neither goes on before the group exists. */
    setpgid(job, job);
    if (job == 0)
        return tcsetpgrp(terminal, getpid()) < 0 ? -1 : sigprocmask(SIG_SETMASK, &before, NULL);

    /* A pipe must see its end when the job closes it. */
    for (int fd = 0; fd <= 3; fd++)
        if (fd != terminal)
            close(fd);
    *wait_status = follow_job(job, &all);
    /* Our exit hangs up the foreground group, and what the job left running should live on. */
    tcsetpgrp(terminal, getpgrp());
    return 1;
}
