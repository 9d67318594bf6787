#include "init/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

int terminal_open(const Exec *exec, int *master, int *terminal)
{
    char name[64];
    *master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*master < 0 || grantpt(*master) < 0 || unlockpt(*master) < 0 ||
        ptsname_r(*master, name, sizeof name) != 0)
        return -1;
    *terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*terminal < 0 || tcsetattr(*terminal, TCSANOW, &exec->traits.modes) < 0)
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
